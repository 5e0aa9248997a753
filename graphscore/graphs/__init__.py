"""The `Graph` type, graph statistics, community detection and random graph generators."""
