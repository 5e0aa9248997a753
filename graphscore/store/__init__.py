"""The on-disk or object store of a study."""
