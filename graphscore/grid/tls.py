"""Prevents one failed TLS connection of a Dask process from closing its other connections.

With a recent OpenSSL, Python leaves a broken connection's error in a queue that belongs to the
thread, and raises it again on each healthy connection that has to wait for data
(https://github.com/python/cpython/issues/148594). A Dask process serves all its connections from
one thread, so the death of a worker would disconnect the client and the other workers.
"""

import functools
import ssl
from contextlib import suppress

from distributed import Client, Worker, WorkerPlugin
from tornado.iostream import SSLIOStream


def isolate_tls_failures(client: Client) -> None:
    """Patch this process, the scheduler, and every current and future worker."""
    if not client.scheduler or not client.scheduler.address.startswith("tls://"):
        return
    patch_ssl_stream()
    client.run_on_scheduler(patch_ssl_stream)
    # If a worker dies during registration, its replacement still receives the plug-in.
    with suppress(OSError):
        client.register_plugin(_PatchPlugin())


@functools.cache
def patch_ssl_stream() -> None:
    """Clear the error queue whenever Tornado closes a stream, which it does on any failure."""
    close = SSLIOStream.close_fd

    def close_and_clear_errors(stream: SSLIOStream) -> None:
        try:
            close(stream)
        finally:
            _clear_error_queue()

    SSLIOStream.close_fd = close_and_clear_errors  # type: ignore[assignment]
    _clear_error_queue()


def _clear_error_queue() -> None:
    # The ssl module has no function for this, but clears the queue when it rejects a cipher.
    with suppress(ssl.SSLError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("no-such-cipher")


class _PatchPlugin(WorkerPlugin):
    name = "graphscore-tls"
    idempotent = True

    def setup(self, worker: Worker) -> None:
        patch_ssl_stream()
