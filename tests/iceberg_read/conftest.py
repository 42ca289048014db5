import pytest

from iceberg_read.writing import Writer


@pytest.fixture
def writer(tmp_path):
    """An empty table of (id, v)."""
    return Writer(tmp_path)


@pytest.fixture
def reader(writer, command):
    return writer.reader(command)
