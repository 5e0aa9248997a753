"""Imported by the fork server, so that restarting a process costs milliseconds."""

from contextlib import suppress

import experiments.faults.processes  # noqa: F401
import graphscore.studies.run  # noqa: F401
from experiments.faults.study import load_kernels

with suppress(ImportError):
    import s3fs  # noqa: F401

load_kernels()
