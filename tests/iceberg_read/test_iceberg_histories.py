"""Random histories obey the laws."""

import pytest

from iceberg_read.histories import FILTERS, DeleteFiles, by_pyiceberg
from iceberg_read.reading import check_conformance, check_laws

pytestmark = pytest.mark.filterwarnings("ignore:Delete operation did not match")


@pytest.mark.parametrize(
    ("seed", "version", "unique"), [(1, 2, True), (2, 2, False), (3, 1, False), (4, 1, True)]
)
def test_pyiceberg(command, program, tmp_path, seed, version, unique):
    writer, states = by_pyiceberg(tmp_path, seed, version, unique)
    check_laws(writer.reader(command), states, "id" if unique else None, FILTERS, seed=seed)
    check_conformance(program, writer.table.metadata_location)


@pytest.mark.parametrize("seed", range(4))
def test_delete_files(command, program, tmp_path, seed):
    history = DeleteFiles(tmp_path, seed, partitioned=seed % 2 == 1)
    check_laws(history.writer.reader(command), history.states, None, FILTERS, seed=seed)
    check_conformance(program, history.writer.table.metadata_location)
