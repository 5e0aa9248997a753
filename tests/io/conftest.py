import pytest


@pytest.fixture
def write_file(tmp_path):
    def write_file(content, name="input.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write_file
