"""Execution on Dask: clusters, executors and job submission."""
