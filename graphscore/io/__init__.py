"""Readers, writers and coercion of users' files and objects.

Each layer imports only from the layers listed before it:

1. `types`, `atomic`, `files`, `ownership`, `output_guard`, `outputs`,
   `zarr_embeddings`, `records`, `adjacency`, `joins`.
2. `text`: tokenization, and inference of separators, headers and column roles.
3. `formats`: one module per file format. `objects`: other libraries' graphs.
4. `registry`: discovery of the formats, and dispatch by name, suffix or content.
5. `coercion`: conversion of any input to a `Graph`, or to arrays aligned with one.
6. `graph_files`, `embedding_files`, `label_files`, `abcd_files`: the public entry points.
"""
