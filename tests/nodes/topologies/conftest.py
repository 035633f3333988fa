import pytest


@pytest.fixture
def write(tmp_path):
    """Writes a file in the test's folder, and gives its path."""

    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write
