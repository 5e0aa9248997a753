"""Studies: configuration, planning, search and the work of each cell."""
