"""PyIceberg cannot write format 3, so these files are PyArrow's, in a table whose metadata is then edited."""

import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record

import tailrace
from iceberg_read.writing import Writer

POINT = struct.pack("<BIdd", 1, 1, 2.5, 48.75)


class Wkb(pa.ExtensionType):
    """Parquet's writer gives a column of this name the logical type GEOMETRY or GEOGRAPHY."""

    def __init__(self, edges):
        self.edges = edges
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return f'{{"crs": "OGC:CRS84", "edges": "{self.edges}"}}'.encode()


def table_of(folder, kind, *files):
    """Each file is an array, and the bytes of its two bounds."""
    writer = Writer(folder, pa.schema({"c": pa.binary()}))
    for number, (values, lower, upper) in enumerate(files):
        path = folder / f"{number}.parquet"
        schema = pa.schema([pa.field("c", values.type, metadata={"PARQUET:field_id": "1"})])
        pq.write_table(pa.table([values], schema), path, store_schema=False)
        file = DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=str(path),
            file_format=FileFormat.PARQUET,
            partition=Record(),
            record_count=len(values),
            file_size_in_bytes=path.stat().st_size,
            lower_bounds={1: lower},
            upper_bounds={1: upper},
        )
        file.spec_id = 0
        writer.commit("append", [file])

    def upgrade(metadata):
        metadata |= {"format-version": 3, "next-row-id": 0}
        metadata["schemas"][0]["fields"][0]["type"] = kind

    return tailrace.open(writer.edited(upgrade))


@pytest.mark.parametrize(("kind", "zone"), [("timestamp_ns", None), ("timestamptz_ns", "UTC")])
def test_nanoseconds_are_read_filtered_and_pruned_exactly(tmp_path, kind, zone):
    second, arrow_type = 1_798_761_600 * 10**9, pa.timestamp("ns", zone)
    files = [[-1, None, second + 1], [second + 2, second + 999]]
    table = table_of(
        tmp_path,
        kind,
        *(
            (pa.array(each, arrow_type), struct.pack("<q", each[0]), struct.pack("<q", each[-1]))
            for each in files
        ),
    )

    def nanos(**selection):
        return table.read(time_zone="UTC", **selection).to_arrow()["c"].cast(pa.int64()).to_pylist()

    assert table.schema.field("c").type == arrow_type
    assert nanos() == nanos(key="c") == files[0] + files[1]
    assert nanos(where="c = 2027-01-01 00:00:00.000000001") == [second + 1]
    (tmp_path / "0.parquet").unlink()
    assert nanos(where="c >= 2027-01-01 00:00:00.000000002") == files[1]


@pytest.mark.parametrize(
    ("kind", "edges", "logical"),
    [("geometry", "planar", "Geometry"), ("geography(OGC:CRS84, spherical)", "spherical", "Geography")],
)
def test_shapes_are_read_as_wkb(tmp_path, kind, edges, logical):
    # The bounds of a shape are the corners of a box, and say nothing of its bytes.
    corner = POINT[5:]
    table = table_of(tmp_path, kind, (Wkb(edges).wrap_array(pa.array([POINT, None])), corner, corner))
    assert str(pq.read_metadata(tmp_path / "0.parquet").schema.column(0).logical_type).startswith(logical)
    assert table.schema.field("c").type == pa.binary()
    assert table.read().to_arrow()["c"].to_pylist() == [POINT, None]
    assert table.read(where=f"c = {POINT.hex()}").to_arrow()["c"].to_pylist() == [POINT]
