"""The embedder interface, the registry and the contract checks."""
