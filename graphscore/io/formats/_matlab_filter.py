"""A script that converts one matrix of a MATLAB file on stdin to SciPy .npz on stdout."""

import io
import sys

from scipy import sparse
from scipy.io import loadmat, whosmat


def extract_matrix(data: bytes, names: list[str]) -> bytes:
    """Return the first variable of `names` as .npz, or `b""`. `*` is the only square matrix."""
    shapes = {name: shape for name, shape, _ in whosmat(io.BytesIO(data))}
    square = [name for name, shape in shapes.items() if shape == (shape[0],) * 2 and shape[0] > 1]
    matches = [name for name in names if name in shapes]
    if "*" in names and len(square) == 1:
        matches += square
    if not matches:
        return b""
    matrix = sparse.csc_array(loadmat(io.BytesIO(data), variable_names=matches[:1])[matches[0]])
    matrix.check_format(full_check=True)
    sparse.save_npz(output := io.BytesIO(), matrix, compressed=False)
    return output.getvalue()


if __name__ == "__main__":
    sys.stdout.buffer.write(extract_matrix(sys.stdin.buffer.read(), sys.argv[1:]))
