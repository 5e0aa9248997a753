"""The commands in deploy/, run on loopback: a separate scheduler and worker, TLS, and S3."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import dask
import psutil
import pytest
import xarray as xr
import yaml

import graphscore as gs

DEPLOY = Path(__file__).parents[2] / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def bucket(monkeypatch):
    moto, s3fs = pytest.importorskip("moto.server"), pytest.importorskip("s3fs")
    server = moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    s3fs.S3FileSystem().mkdir("studies")
    yield "s3://studies"
    s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


@pytest.fixture
def scheduler(tmp_path, bucket):
    """The Compose file's scheduler and worker, moved to loopback."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not on PATH")
    subprocess.run([DEPLOY / "make-certificates.sh", tmp_path / "tls"], check=True)
    port = str(find_free_port())
    replacements = {"8786": port, "tls://scheduler:8786": f"tls://127.0.0.1:{port}"}
    replacements["127.0.0.1:8787"] = "127.0.0.1:0"
    processes = []
    for name in "scheduler", "worker":
        command = [replacements.get(word, word) for word in SERVICES[name]["command"]]
        processes.append(
            psutil.Popen(
                [sys.executable, "-m", *command, "--host", "127.0.0.1"],
                cwd=tmp_path,
                env={**os.environ, "DASK_CONFIG": str(DEPLOY / "dask.yaml")},
            )
        )
    yield f"tls://127.0.0.1:{port}"
    for process in processes:
        for item in [*process.children(recursive=True), process]:
            item.kill()
        process.wait()


def test_a_study_runs_over_tls_into_s3(cli, scheduler, bucket, edges_path, tmp_path):
    path, store = tmp_path / "study.toml", f"{bucket}/out"
    path.write_text(
        '[graphs]\nfiles = ["edges.csv"]\n[embeddings]\nalgorithms = ["hope"]\ndimensions = [4, 8]'
    )
    keys = [f"--tls-{o}={tmp_path}/tls/{o.split('-')[0]}.pem" for o in ("ca-file", "cert", "key")]
    result = cli("run", path, "--store", store, "--scheduler", scheduler, *keys)
    assert result.exit_code == 0, result.stderr

    remote, local = gs.open_results(store), gs.run_study(path, tmp_path / "local")
    xr.testing.assert_equal(remote.divergence, local.divergence)
    assert remote.gs.embedding().equals(local.gs.embedding())
    plain = xr.load_dataset(f"{store}/results.zarr", engine="zarr", consolidated=False)
    assert (plain.divergence.values == local.divergence.values).all()
    assert not gs.estimate_study(path, store)["missing"].any()

    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        without_keys = cli("run", path, "--store", f"{bucket}/other", "--scheduler", scheduler)
    assert without_keys.exit_code == 2 and "cannot reach" in without_keys.stderr


def test_kubernetes_runs_the_commands_that_compose_does():
    cluster = yaml.safe_load((DEPLOY / "kubernetes.yaml").read_text())["spec"]
    scheduler, worker = (cluster[role]["spec"]["containers"][0] for role in ("scheduler", "worker"))
    assert scheduler["args"][:7] == SERVICES["scheduler"]["command"][:7]
    assert worker["args"][2].startswith("tls://")
    assert worker["args"][5:] == SERVICES["worker"]["command"][3:]
    assert not any("ports" in service for service in SERVICES.values())


def test_kubernetes_scheduler_answers_the_operator_and_serves_no_data():
    spec = yaml.safe_load((DEPLOY / "kubernetes.yaml").read_text())["spec"]["scheduler"]
    assert {port["name"] for port in spec["service"]["ports"]} == {"tcp-comm", "http-dashboard"}
    (container,) = spec["spec"]["containers"]
    address = f"127.0.0.1:{find_free_port()}"
    replacements = {"tls": "tcp", "8786": "0", ":8787": address}
    command = [replacements.get(word, word) for word in container["args"]]
    environment = os.environ | {item["name"]: item["value"] for item in container["env"]}

    def get_status(path, body=None):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://{address}{path}", body, timeout=30) as response:
                return response.status
        except urllib.error.HTTPError as error:
            with error:
                return error.code
        except urllib.error.URLError:
            return None

    command = [sys.executable, "-m", *command, "--host", "127.0.0.1"]
    with subprocess.Popen(command, env=environment) as process:
        try:
            deadline = time.monotonic() + 100
            while get_status("/health") != 200:
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            # After this status, the operator removes the newest workers.
            assert get_status("/api/v1/retire_workers", b"{}") == 404
            assert get_status("/info/main/logs.html") == get_status("/json/identity.json") == 404
        finally:
            process.kill()
