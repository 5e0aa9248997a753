"""Mutual exclusion between runs on an object store."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from graphscore.errors import StoreError
from graphscore.store.checksums import DamagedFileError, decode_json, encode_json
from graphscore.store.object_client import ObjectClient

LEASE_SECONDS = 30.0
_LOCK = ".lock"


@dataclass(frozen=True)
class Lease:
    """The object `.lock`, which holds its owner's token and an expiry time.

    It changes only by conditional writes, so it has one owner at a time. Expiry only permits a
    takeover; a run owns the store for as long as the object holds its token, whatever its clock.
    """

    client: ObjectClient
    location: str
    owner_token: str

    @contextmanager
    def acquire(self) -> Iterator[None]:
        """Acquire the lease, renew it in a thread, and release it."""

        def renew_until_released() -> None:
            while not released.wait(LEASE_SECONDS / 5):
                with suppress(Exception):  # the run's next write reports an outage or a takeover
                    self._set_expiry(time.time() + LEASE_SECONDS)

        self._take_ownership()
        released = threading.Event()
        renewer = threading.Thread(target=renew_until_released, daemon=True)
        renewer.start()
        try:
            yield
        finally:
            released.set()
            renewer.join()
            with suppress(Exception):  # the lease then expires
                self._set_expiry(None)

    def verify_ownership(self) -> None:
        """Raise `StoreError` if the lease was released, or another run has taken it over."""
        if self._read()[0] not in (self.owner_token, None):
            raise StoreError(
                f"this run no longer holds the lease on {self.location}, so it stops writing; "
                "rerun to resume"
            )

    def _take_ownership(self) -> None:
        version = self.client.get_version(_LOCK)
        if self._read()[1] <= time.time():
            content = _encode_lease(self.owner_token, time.time() + LEASE_SECONDS)
            self.client.write_object(_LOCK, content, version)
        if self._read()[0] != self.owner_token:
            raise StoreError(
                f"another run is using {self.location}; if it was killed, "
                f"try again in {LEASE_SECONDS:g} seconds"
            )

    def _set_expiry(self, expiry_time: float | None) -> None:
        """Renew the lease, or release it if `expiry_time` is None."""
        version = self.client.get_version(_LOCK)
        self.verify_ownership()
        token = "" if expiry_time is None else self.owner_token
        self.client.write_object(_LOCK, _encode_lease(token, expiry_time or 0), version)

    def _read(self) -> tuple[str | None, float]:
        """Return the token and the expiry time. A missing or damaged lease has no token."""
        try:
            fields = decode_json(self.client.read_object(_LOCK), _LOCK)
            if isinstance(fields, float):  # format 1 holds only the expiry time
                return "", fields
            return fields["token"], float(fields["expires"])
        except FileNotFoundError, DamagedFileError, KeyError, TypeError:
            return None, 0.0


def _encode_lease(token: str, expiry_time: float) -> bytes:
    return encode_json({"token": token, "expires": expiry_time})
