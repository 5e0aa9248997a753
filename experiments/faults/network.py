"""Two hosts in network namespaces, joined only to each other. It needs root, `ip` and `nft`."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from experiments.faults.processes import Host


@contextmanager
def create_hosts() -> Iterator[list[Host]]:
    """Create the namespaces and their link, and delete them on exit."""
    hosts = [Host(f"10.77.0.{index}", f"graphscore-{os.getpid()}-{index}") for index in (1, 2)]
    first, second = (host.namespace for host in hosts)
    with ExitStack() as stack:
        for host in hosts:
            _run_command(f"ip netns add {host.namespace}")
            stack.callback(_run_command, f"ip netns delete {host.namespace}")
        _run_command(f"ip link add eth0 netns {first} type veth peer name eth0 netns {second}")
        for host in hosts:
            for command in (
                f"address add {host.address}/24 dev eth0",
                "link set eth0 up",
                "link set lo up",
            ):
                _run_command(f"ip -n {host.namespace} {command}")
        yield hosts


@contextmanager
def drop_packets(hosts: list[Host], percent: int) -> Iterator[None]:
    """Drop `percent` of the packets between the hosts, in both directions."""
    condition = "" if percent == 100 else f"numgen random mod 100 < {percent}"
    rules = f"""table inet faults {{
        chain input {{
            type filter hook input priority 0
            iifname eth0 {condition} drop
        }}
    }}"""
    with ExitStack() as stack:
        for host in hosts:
            nft = f"ip netns exec {host.namespace} nft"
            _run_command(f"{nft} -f -", rules)
            stack.callback(_run_command, f"{nft} delete table inet faults")
        yield


def _run_command(command: str, standard_input: str = "") -> None:
    subprocess.run(command.split(), input=standard_input, text=True, check=True)
