import numpy as np
import pytest
from scipy import sparse

from graphscore.embedders.optimization.batch_columns import transpose_batch


@pytest.mark.parametrize("density", [0, 0.02, 1])
def test_transposed_batch_matches_scipy(density):
    matrix = sparse.random_array((60, 60), density=density, format="csr", dtype=np.float32, rng=0)
    batch, counts = np.array([41, 3, 17, 59]), np.zeros(60, np.int64)
    arrays = matrix.indptr.astype(np.int64), matrix.indices, matrix.data
    entries, expected = transpose_batch(arrays, batch, counts), matrix[batch].tocsc()
    np.testing.assert_array_equal(entries.columns, np.flatnonzero(np.diff(expected.indptr)))
    np.testing.assert_array_equal(entries.offsets, np.unique(expected.indptr))
    np.testing.assert_array_equal(entries.rows, expected.indices)
    np.testing.assert_array_equal(entries.values, expected.data)
    assert not counts.any()
