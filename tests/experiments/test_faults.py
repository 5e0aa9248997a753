import subprocess
import sys
from pathlib import Path


def test_disturbed_studies_equal_the_undisturbed_one(tmp_path):
    options = ["--faults", "8", "--repeats", "10", "--scenario", "cluster", "--scenario", "threads"]
    result = subprocess.run(
        [sys.executable, "-m", "experiments.faults", tmp_path / "faults", *options],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "8 faults, 0 violations" in result.stdout
