"""The lease, conditional writes and retries, against a moto server on loopback."""

import subprocess
import sys
import threading
import time

import pytest
from werkzeug.serving import make_server

import graphscore as gs
from graphscore.errors import StoreError
from graphscore.store import lease, object_client
from graphscore.store.maintenance import prune_store, verify_store
from graphscore.store.object_client import ObjectClient
from graphscore.store.store import Store
from tests.study_helpers import create_study, smooth

CONTENDER = """
import sys
from graphscore.errors import StoreError
from graphscore.store.store import Store
print(flush=True)
for line in sys.stdin:
    try:
        with Store(line.strip()).lock():
            print("acquired", flush=True)
            sys.stdin.readline()
    except StoreError as error:
        print("refused" if "another run" in str(error) else error, flush=True)
        sys.stdin.readline()
"""


class Server:
    """An S3 server that can be stopped and restarted with its objects."""

    def __init__(self):
        moto = pytest.importorskip("moto.server")
        self._application = moto.DomainDispatcherApplication(moto.create_backend_app)
        self._request_lock, self.port, self.failure_count = threading.Lock(), 0, 0

    def start(self):
        self._server = make_server("127.0.0.1", self.port, self._handle_request, threaded=True)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def _handle_request(self, environment, start_response):
        with self._request_lock:  # S3 applies a conditional write atomically, and moto does not
            if self.failure_count > 0:
                self.failure_count -= 1
                start_response("500 Internal Server Error", [])
                return [b"<Error><Code>InternalError</Code><Message>down</Message></Error>"]
            return list(self._application(environment, start_response))


@pytest.fixture(scope="module")
def server():
    s3fs = pytest.importorskip("s3fs")
    (server := Server()).start()
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_MAX_ATTEMPTS": "1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        s3fs.S3FileSystem().mkdir("faults")
        yield server
        s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


@pytest.fixture
def location(server, request):
    return f"s3://faults/{request.node.name}"


def expire_lease(location):
    store = Store(location)
    token = lease.decode_json(store.read_file(".lock"), "")["token"]
    store.write_file(".lock", lease.encode_json({"token": token, "expires": 0}))


def test_only_one_of_two_processes_acquires_the_lease(location):
    def send_line(line):
        for process in processes:
            print(line, file=process.stdin, flush=True)

    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", CONTENDER]
    with (
        subprocess.Popen(command, **options) as first,
        subprocess.Popen(command, **options) as second,
    ):
        processes = first, second
        assert [process.stdout.readline() for process in processes] == ["\n", "\n"]
        for index in range(10):
            if index % 2:  # also contend for an expired lease
                Store(f"{location}/{index}").write_file(".lock", b"1.5")
            send_line(f"{location}/{index}")
            replies = sorted(process.stdout.readline().strip() for process in processes)
            send_line("")
            assert replies == ["acquired", "refused"]


def test_lapsed_holder_changes_nothing(location):
    store = Store.open_or_create(location)
    first_run = store.lock()
    lapsed = first_run.__enter__()
    expire_lease(location)
    with store.lock() as holder:
        holder.write_file("cells.parquet", b"new")
        holder.write_directory("results.zarr", [("zarr.json", b"new")], replace=True)
        for write in (
            lambda: lapsed.write_file("cells.parquet", b"old"),
            lambda: lapsed.write_directory("results.zarr", [("zarr.json", b"old")], replace=True),
            lambda: lapsed.remove("results.zarr"),
        ):
            with pytest.raises(StoreError, match="no longer holds the lease"):
                write()
        first_run.__exit__(None, None, None)
        with pytest.raises(StoreError, match="another run"), store.lock():
            pass
    assert store.read_file("cells.parquet") == store.read_file("results.zarr/zarr.json") == b"new"


def test_holder_that_lapses_during_a_write_changes_nothing(location, monkeypatch):
    def take_over_then_write(*arguments):
        monkeypatch.undo()
        expire_lease(location)
        with store.lock() as holder:
            holder.write_file("cells.parquet", b"new")
        return ObjectClient.write_object(*arguments)

    store = Store.open_or_create(location)
    with store.lock() as lapsed:
        lapsed.write_file("cells.parquet", b"first")
        monkeypatch.setattr(ObjectClient, "write_object", take_over_then_write)
        with pytest.raises(StoreError, match="no longer holds the lease"):
            lapsed.write_file("cells.parquet", b"old")
    assert store.read_file("cells.parquet") == b"new"


def test_short_outage_is_retried_and_renewal_continues(server, location, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.5)
    store = Store.open_or_create(location)
    with store.lock() as locked:
        server.stop()
        threading.Timer(0.7, server.start).start()
        locked.write_file("a", b"after the outage")
        server.failure_count = 3
        assert store.read_file("a") == b"after the outage"
        content, deadline = store.read_file(".lock"), time.monotonic() + 30
        while store.read_file(".lock") == content:
            assert time.monotonic() < deadline
            time.sleep(0.1)


def test_long_outage_leaves_the_cell_pending(server, location, edges_path, monkeypatch):
    def stop_server_then_embed(graph, dimension, seed):
        monkeypatch.undo()
        monkeypatch.setattr(object_client, "RETRY_SECONDS", 0.2)
        server.stop()
        return smooth(graph, dimension, seed)

    study = create_study(edges_path)
    monkeypatch.setattr(
        gs.Embedder, "embed", lambda self, *arguments: stop_server_then_embed(*arguments)
    )
    with pytest.raises(StoreError, match="rerun to resume"):
        gs.run_study(study, location)
    server.start()
    assert gs.open_results(location).status.item() == "pending"
    expire_lease(location)
    results, store = gs.run_study(study, location), Store(location)
    assert results.divergence.item() == gs.run_study(study).divergence.item()

    chunk = f"embeddings/{results.embedding.item()}.zarr/vectors/c/0/0"
    store.write_file(chunk, bytes(len(store.read_file(chunk))))
    assert verify_store(store).problems == [f"{location}/{chunk} is damaged (checksum mismatch)"]
    gs.run_study(study, location)
    store.write_directory(unused := f"embeddings/{'0' * 24}.zarr", [("zarr.json", b"{}")])
    with store.lock() as locked:
        assert prune_store(locked) == ({unused: 2}, 0)
    assert verify_store(store).problems == []
