"""How many rows each table in ../shared/tables has, as the tests of its source, duckdb-iceberg, expect."""

PUBLIC_TABLES = {
    "lineitem_iceberg": 51793,
    "mytable_partitioned": 3,
    "equality_cross_partition/metadata/vfinal.metadata.json": 3,
    "legacy_v1": 3,
    "name_mapping": 10000,
    "add_columns_with_defaults": 3,
    "case_sensitive_names": 3,
    "is_null_is_not_null": 8,
    "uuid": 10,
    "hive_partitioned_table": 6,
    "partition_bigint": 2,
    "partition_bool": 2,
    "partition_timestamp": 2,
    "partition_decimal_integer": 3,
    "custom_write_paths": 0,
}
