"""The failure of one TLS connection does not affect the others."""

import asyncio
import socket

import pytest
from distributed import Client, LocalCluster, Security
from tornado.iostream import SSLIOStream, StreamClosedError

import graphscore as gs
from graphscore.grid.tls import patch_ssl_stream

pytest.importorskip("cryptography")


async def connect_streams(security):
    server, client = socket.socketpair()
    accepting = security.get_listen_args("scheduler")["ssl_context"]
    connecting = security.get_connection_args("client")["ssl_context"]
    ends = [
        SSLIOStream(accepting.wrap_socket(server, server_side=True, do_handshake_on_connect=False)),
        SSLIOStream(connecting.wrap_socket(client, do_handshake_on_connect=False)),
    ]
    await asyncio.gather(*(end.wait_for_handshake() for end in ends))
    return ends


def test_peer_disconnect_leaves_other_connections_open():
    async def run_scenario(security):
        healthy, healthy_peer = await connect_streams(security)
        broken, other_peer = await connect_streams(security)
        other_peer.close()
        with pytest.raises(StreamClosedError):
            await broken.write(b"too late")

        waiting = healthy.read_bytes(5)
        await healthy_peer.write(b"hello")
        assert await waiting == b"hello"
        healthy.close()
        healthy_peer.close()

    patch_ssl_stream()
    asyncio.run(run_scenario(Security.temporary()))


def test_a_score_over_tls_patches_workers_that_join_later():
    def is_patched():
        from tornado.iostream import SSLIOStream

        return SSLIOStream.close_fd.__module__ == "graphscore.grid.tls"

    graph = gs.datasets.load("karate")
    vectors = gs.embed(graph, "hope", dimension=4)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, security=True, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        distributed = gs.score(graph, vectors, client=client)
        cluster.scale(2)
        client.wait_for_workers(2)
        assert list(client.run(is_patched).values()) == [True, True]
    assert distributed.divergence == gs.score(graph, vectors).divergence
