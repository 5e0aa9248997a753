"""Disturbs studies with seeded random faults, and compares each with an undisturbed one.

The seed determines the kinds of fault and their parameters; where they land depends on timing.
"""

import itertools
import json
import random
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click

import graphscore as gs
from experiments.faults import network, processes, study
from experiments.faults.processes import Host
from experiments.faults.testbed import Testbed

_HANG_SECONDS = 120
_MAX_CONSECUTIVE_ERRORS = 12
_CLIENT_FAULTS = ["kill client", "stop client", "flip bit"]
_CLUSTER_FAULTS = [
    f"{action} {target}"
    for action in ("kill", "stop")
    for target in ("worker", "worker", "nanny", "scheduler")
]
SCENARIOS = {
    "threads": [*_CLIENT_FAULTS, "flip bit", "fail write", "fail write"],
    "cluster": [*_CLIENT_FAULTS, *_CLUSTER_FAULTS, "fail write"],
    "s3": [*_CLIENT_FAULTS, "kill worker", "drop S3", "drop S3"],
    "network": ["partition hosts", "partition hosts", "lose packets"],
}


class ViolationError(Exception):
    """A study hung, crashed, or gave a wrong value."""


class DisturbedStudy:
    """One store, whose client is rerun until the study is complete."""

    def __init__(
        self, testbed: Testbed, scenario: str, index: int, config: dict[str, Any], expected: Any
    ) -> None:
        self._testbed, self._scenario, self._config = testbed, scenario, config
        self._expected_values, self._expected = expected[0], expected
        root = "s3://studies" if scenario == "s3" else testbed.directory / "stores"
        self._store, self._output = f"{root}/{index}", testbed.directory / "output.json"
        self._client_host = testbed.hosts[index % len(testbed.hosts)]
        self.run_count = self._error_count = 0
        self.fault_counts: Counter[str] = Counter()

    def run(self, rng: random.Random, max_faults: int) -> None:
        """Inject a fault after a cell starts, until the study ends; then check the store."""
        self._start_client()
        while self._wait_for_cell():
            if self.fault_counts.total() < max_faults:
                time.sleep(rng.uniform(0, 0.25))
                kind = rng.choice(SCENARIOS[self._scenario])
                if self._testbed.processes["client"].is_alive():
                    self.fault_counts[kind] += self._testbed.inject_fault(kind, self._store)
        # A bit flipped after the run's last check must give an error, which a rerun repairs.
        with suppress(gs.GraphscoreError):
            self._check_store()
            return
        self._start_client()
        while self._wait_for_cell():
            pass
        self._check_store()

    def _check_store(self) -> None:
        if study.read_store(self._store) != self._expected:
            raise ViolationError(f"{self._store} differs from the undisturbed store")

    def _start_client(self) -> None:
        testbed = self._testbed
        scheduler = None if self._scenario == "threads" else testbed.scheduler_address
        arguments = self._config, self._store, scheduler, self._output
        testbed.start_process("client", self._client_host, processes.run_client, *arguments)
        self.run_count += 1

    def _wait_for_cell(self) -> bool:
        """Return True when a cell starts, and False when the client has finished the study."""
        progress = self._testbed.directory / "progress"
        size, deadline = progress.stat().st_size, time.monotonic() + _HANG_SECONDS
        while progress.stat().st_size == size:
            if time.monotonic() > deadline:
                raise ViolationError(f"{self._store} made no progress for {_HANG_SECONDS} s")
            if self._scenario != "threads":
                self._testbed.start_cluster()
            exit_code = self._testbed.processes["client"].exitcode
            if exit_code == 0:
                if json.loads(self._output.read_text()) != self._expected_values:
                    raise ViolationError(f"the run on {self._store} returned other values")
                return False
            if exit_code is not None:
                self._error_count += 1
                if exit_code not in {2, -9} or self._error_count > _MAX_CONSECUTIVE_ERRORS:
                    raise ViolationError(f"the run on {self._store} exited with {exit_code}")
                time.sleep(self._error_count - 1)  # the lease of a killed client must expire
                self._start_client()
            time.sleep(0.05)
        self._error_count = 0
        return True


def run_experiment(
    directory: Path, fault_count: int, seed: int, scenarios: list[str], repeats: int
) -> tuple[Counter[str], list[str]]:
    """Return the number of injected faults by kind, and a message for each violation."""
    directory = directory.resolve()
    directory.mkdir(parents=True)
    config = study.create_study(study.write_graph(directory), repeats)
    gs.run_study(config, directory / "undisturbed", progress=False)
    expected = study.read_store(str(directory / "undisturbed"))
    rng, counts, violations = random.Random(seed), Counter[str](), []
    with ExitStack() as stack:
        hosts = [Host(), Host()]
        if "network" in scenarios:
            hosts = stack.enter_context(network.create_hosts())
        testbed = Testbed(directory, hosts, rng)
        stack.callback(testbed.close)
        if "s3" in scenarios:
            testbed.configure_s3()
            testbed.start_s3()
        for index, scenario in enumerate(itertools.cycle(scenarios)):
            if counts.total() >= fault_count:
                break
            disturbed, outcome = DisturbedStudy(testbed, scenario, index, config, expected), "ok"
            try:
                disturbed.run(rng, fault_count - counts.total())
            except (ViolationError, gs.GraphscoreError) as error:
                violations.append(outcome := str(error))
                testbed.processes["client"].kill()
                testbed.processes["client"].join()
            counts += disturbed.fault_counts
            faults = dict(+disturbed.fault_counts)
            click.echo(f"{index} {scenario}: {disturbed.run_count} runs, {faults}: {outcome}")
    return counts, violations


@click.command(help=__doc__)
@click.argument("directory", type=click.Path(path_type=Path))
@click.option("--faults", default=200, show_default=True, help="Stop after this many faults.")
@click.option("--seed", default=0, show_default=True)
@click.option("--repeats", default=16, show_default=True, help="Cells per study.")
@click.option(
    "--scenario",
    "scenarios",
    type=click.Choice(list(SCENARIOS)),
    multiple=True,
    default=["threads", "cluster", "s3", "cluster"],
    show_default=True,
    help="Studies alternate between these. `network` needs root and excludes `s3`.",
)
def main(directory: Path, faults: int, seed: int, repeats: int, scenarios: list[str]) -> None:
    """Run the experiment, writing the stores and logs to the new directory `directory`."""
    if {"network", "s3"} <= set(scenarios):
        raise click.UsageError("the namespaces of `network` cannot reach the server of `s3`")
    counts, violations = run_experiment(directory, faults, seed, scenarios, repeats)
    click.echo(f"{counts.total()} faults, {len(violations)} violations: {dict(counts)}")
    sys.exit(bool(violations))


if __name__ == "__main__":
    main()
