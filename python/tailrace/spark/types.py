"""Arrow's columns, in the types that Spark has."""

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from ..errors import DataError, UsageError

_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20),
}


def _nearest(kind: pa.DataType) -> pa.DataType:
    match kind:
        case pa.BaseExtensionType():
            return _nearest(kind.storage_type)
        case pa.DictionaryType():
            return _nearest(kind.value_type)
        case pa.TimestampType():
            return pa.timestamp("us", "UTC" if kind.tz else None)
        case pa.Time32Type() | pa.Time64Type():
            return pa.string()
        case pa.StructType():
            return pa.struct([(member.name, _nearest(member.type)) for member in kind])
        case pa.MapType():
            return pa.map_(_nearest(kind.key_type), _nearest(kind.item_type))
        case pa.ListType() | pa.LargeListType() | pa.FixedSizeListType():
            return pa.list_(pa.field("element", _nearest(kind.value_type)))
    if pa.types.is_fixed_size_binary(kind) or pa.types.is_large_binary(kind):
        return pa.binary()
    return pa.string() if pa.types.is_large_string(kind) else _WIDER.get(kind, kind)


def arrow_schema(schema: pa.Schema) -> pa.Schema:
    # As in Iceberg's connector, a UUID column is text.
    return pa.schema([(f.name, pa.string() if f.type == pa.uuid() else _nearest(f.type)) for f in schema])


def spark_schema(schema: pa.Schema) -> StructType:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def check_same(given: StructType, schema: pa.Schema) -> None:
    if given.simpleString() != spark_schema(schema).simpleString():
        raise UsageError(
            "the schema comes from the table; give none, and choose columns with the option columns"
        )


def _converted(column: pa.Array, wanted: pa.Field) -> pa.Array:
    if column.type == pa.uuid():
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    try:
        return column.cast(wanted.type)
    except pa.ArrowInvalid as loss:
        raise DataError(
            f"column '{wanted.name}' does not fit Spark ({loss}); leave it out with the option columns"
        ) from None


def conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """A column that already has Spark's type is not copied."""
    if missing := set(schema.names) - set(batch.schema.names):
        raise DataError(
            f"column '{min(missing)}' was dropped or renamed after the query was made; make it again"
        )
    return pa.record_batch([_converted(batch[wanted.name], wanted) for wanted in schema], schema=schema)
