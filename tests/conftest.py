import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from graphscore.cli.main import main
from graphscore.logging_utils import logger

settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def restore_log_level():
    """The commands in `experiments` raise the level for the rest of their process."""
    level = logger.level
    yield
    logger.setLevel(level)


@pytest.fixture(scope="session")
def data():
    """The directory of the papers' datasets and reference scores."""
    directory = os.environ.get("GRAPHSCORE_DATA")
    if not directory or not Path(directory).is_dir():
        pytest.skip("GRAPHSCORE_DATA does not name the directory of the papers' datasets")
    return Path(directory).resolve()


@pytest.fixture
def cli():
    """Run `graphscore` in this process; the result has exit_code, stdout and stderr."""

    def run_cli(*arguments):
        return CliRunner().invoke(
            main, [str(argument) for argument in arguments], catch_exceptions=False
        )

    return run_cli


pytest_plugins = ["tests.study_fixtures"]
