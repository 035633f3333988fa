import pytest

from optnet_nodes.tables import read_table


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """Writes text or bytes to a file, and gives its path."""
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def write(content, encoding="utf-8"):
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture(scope="session")
def read(save):
    """Reads text as a file."""
    return lambda content, kinds=None, **settings: read_table({"source": save(content), **settings}, kinds)


@pytest.fixture(scope="session")
def cells():
    """Gives a table's columns as lists, with classes spelled out and None for gaps."""

    def spelled(table):
        return {
            name: [
                None if value != value else table.levels[name][int(value)] if name in table.levels else value
                for value in column
            ]
            for name, column in zip(table.names, table.values.T.tolist(), strict=True)
        }

    return spelled
