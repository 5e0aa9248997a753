"""Load the study files, at full size or with the overrides in reduced.toml."""

import copy
import functools
import tomllib
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

type TomlTable = dict[str, Any]

PAPERS_DIRECTORY = Path(__file__).parent
STUDY_NAMES = sorted(path.stem for path in (PAPERS_DIRECTORY / "studies").glob("*.toml"))


def read_override_entries() -> list[TomlTable]:
    """Read the `[[reduce]]` entries of reduced.toml."""
    return _read_toml(PAPERS_DIRECTORY / "reduced.toml")["reduce"]


def get_overrides(name: str) -> TomlTable:
    """Merge the entries that match experiment `name`; later entries take precedence."""
    overrides: TomlTable = {}
    for entry in read_override_entries():
        if any(fnmatch(name, pattern) for pattern in entry.pop("experiments")):
            overrides |= entry
    return overrides


def load_study(name: str, reduced: bool = False) -> TomlTable:
    """Load the study file `name`, and apply its overrides if `reduced` is true."""
    study = _read_toml(PAPERS_DIRECTORY / "studies" / f"{name}.toml")
    return apply_overrides(study, get_overrides(name)) if reduced else study


def apply_overrides(study: TomlTable, overrides: TomlTable) -> TomlTable:
    """Return a copy of `study` with the value at each dotted key of `overrides` replaced."""
    study = copy.deepcopy(study)
    for dotted_key, value in overrides.items():
        *table_names, key = dotted_key.split(".")
        functools.reduce(dict.__getitem__, table_names, study)[key] = value
    return study


def _read_toml(path: Path) -> TomlTable:
    return tomllib.loads(path.read_text(encoding="utf-8"))
