import graphscore as gs
from experiments.benchmarks import jobs
from graphscore.cli.main import COMMANDS


def test_every_command_and_public_function_has_a_job():
    assert {command.split()[0] for command in jobs.COMMANDS} == COMMANDS.keys()
    untimed_names = set(gs.__all__) - {name.split(".")[0] for name in jobs.FUNCTIONS}
    assert untimed_names == {"Embedder", "GraphscoreError", "figures"}  # `shapes` times the figures
