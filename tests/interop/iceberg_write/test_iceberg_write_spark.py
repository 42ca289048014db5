"""Spark reads what we write, goes on writing after us, and counts a merge as we do."""

import itertools
import json
from collections import Counter
from random import Random

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import tailrace
from iceberg_write import model, samples
from peers.spark import add_folder_catalog

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def warehouse(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    add_folder_catalog(spark, "written", folder)
    return folder


class Shared:
    """A table that both engines write."""

    def __init__(self, spark, warehouse, like=model.SCHEMA, version=2, mode="copy-on-write", partition_by=()):
        short = f"t{next(NUMBERS)}"
        self.spark, self.name, self.folder = spark, f"written.db.{short}", warehouse / "db" / short
        properties = {"format-version": version} | {
            f"write.{verb}.mode": mode for verb in ("update", "delete", "merge")
        }
        self.ours = tailrace.create(self.folder, like, partition_by=partition_by, properties=properties)

    def read(self, columns="*", where="true"):
        return self.spark.sql(f"SELECT {columns} FROM {self.name} WHERE {where}").toArrow()

    def by_spark(self, operation):
        if operation.source:
            values = ", ".join(str(row).replace("None", "NULL") for row in operation.source)
            columns = "BIGINT(a) id, STRING(b) status, BIGINT(c) amount"
            self.spark.sql(
                f"CREATE OR REPLACE TEMP VIEW source AS SELECT {columns} FROM VALUES {values} v(a, b, c)"
            )
        self.spark.sql(operation.sql.format(self.name))

    def counts(self):
        version = (self.folder / "metadata/version-hint.text").read_text().strip()
        summary = json.loads((self.folder / f"metadata/v{version}.metadata.json").read_text())["snapshots"][
            -1
        ]["summary"]
        return {
            key: int(value) for key, value in summary.items() if key.startswith("spark.") and ".num-" in key
        }


@pytest.mark.parametrize("mode", model.MODES)
@pytest.mark.parametrize("version", [2, 3])
def test_random_operations_by_both_engines(spark, warehouse, version, mode):
    table = Shared(
        spark,
        warehouse,
        version=version,
        mode=mode,
        partition_by="status" if version == 2 else "bucket(2, id)",
    )
    random, rows = Random(f"{version}{mode}"), []
    for step in range(16):
        operation = model.any_operation(random, rows)
        rows = operation.after
        if step % 4 == 3:
            table.by_spark(operation)
            assert model.bag(pa.table(table.ours.read())) == Counter(rows)
            continue
        operation.call(table.ours)
        if operation.changes_rows:
            assert operation.counts.items() <= table.counts().items()
        if step == 9:
            table.ours.compact()
        assert model.bag(table.read()) == Counter(rows)


@pytest.mark.parametrize("mode", model.MODES)
@pytest.mark.parametrize("version", [2, 3])
def test_merge_counts_equal_sparks(spark, warehouse, version, mode):
    twins = [Shared(spark, warehouse, version=version, mode=mode) for _ in range(2)]
    random = Random(version)
    first = model.insert(random, [])
    second = model.insert(random, first.after)
    gone = model.delete(Random(1), second.after)
    merge = model.merge(random, gone.after)
    assert gone.changes_rows
    for table in twins:
        first.call(table.ours)
        second.call(table.ours)
        gone.call(table.ours, mode="merge-on-read")
    merge.call(twins[0].ours)
    twins[1].by_spark(merge)
    assert len(twins[0].counts()) == 8
    assert twins[0].counts() == twins[1].counts()
    assert model.bag(twins[0].read()) == model.bag(twins[1].read())


@pytest.mark.parametrize("mode", model.MODES)
def test_row_lineage_survives_an_upgrade_changes_and_compaction(spark, warehouse, mode):
    table = Shared(spark, warehouse, mode=mode)
    table.ours.insert(model.to_arrow([(key, "a", 0) for key in range(6)]))
    table.ours.delete(pc.field("id") == 0, mode="merge-on-read")
    spark.sql(f"ALTER TABLE {table.name} SET TBLPROPERTIES ('format-version' = '3')")
    table.ours.insert(model.to_arrow([(6, "a", 0)]))

    def lineage():
        found = table.read("id, _row_id, _last_updated_sequence_number").to_pydict().values()
        return {key: (row_id, number) for key, row_id, number in zip(*found, strict=True)}

    expected = lineage()
    table.ours.delete(pc.field("id") == 1)
    table.ours.update({"amount": 1}, pc.field("id") == 2)
    table.ours.merge(model.to_arrow([(3, "b", 1), (9, "b", 1)]), "id")
    del expected[1]
    expected |= {2: (expected[2][0], 5), 3: (expected[3][0], 6), 9: (lineage()[9][0], 6)}
    assert lineage() == expected
    assert len({row_id for row_id, _ in expected.values()} - {None}) == len(expected)
    table.ours.compact()
    assert lineage() == expected


def moved_between_partitions(spark, warehouse, version):
    """Key 1 has an older row in one partition, and a newer one in another."""
    table = Shared(spark, warehouse, version=version, partition_by="status")
    for row in ((1, "a", 1), (1, "b", 2), (2, "a", 3), (3, "a", 4)):
        table.ours.insert(model.to_arrow([row]))
    return table


def newest(table):
    return {key: amount for key, _, amount in model.bag(table.ours.read(key="id").to_arrow())}


def test_spark_works_on_with_copies_that_keep_their_place_and_age(spark, warehouse):
    table = moved_between_partitions(spark, warehouse, 2)
    table.ours.compact()
    table.ours.delete("id = 3")
    rows = Counter([(1, "a", 1), (1, "b", 2), (2, "a", 3)])
    assert model.bag(table.read()) == rows
    assert len(spark.sql(f"SELECT readable_metrics FROM {table.name}.files").collect()) == 2
    changes = spark.sql(f"SELECT id, _change_type kind FROM {table.name}.changes").collect()
    assert sorted(row.id for row in changes if row.kind == "DELETE") == [1, 2, 3]
    spark.sql(f"CALL written.system.expire_snapshots('{table.name}', TIMESTAMP '2100-01-01 00:00:00')")
    spark.sql(f"ALTER TABLE {table.name} SET TBLPROPERTIES ('format-version' = '3')")
    spark.sql(f"INSERT INTO {table.name} VALUES (4, 'c', 5)")
    assert model.bag(table.read()) == rows + Counter([(4, "c", 5)])
    ages = table.read("_last_updated_sequence_number age", "id < 4")["age"].to_pylist()
    assert sorted(ages) == [1, 2, 3]
    assert newest(table) == {1: 2, 2: 3, 4: 5}


def test_in_format_3_rows_keep_their_age_through_sparks_rewrites(spark, warehouse):
    table = moved_between_partitions(spark, warehouse, 3)
    options = "options => map('min-input-files', '2')"
    done = spark.sql(f"CALL written.system.rewrite_data_files(table => '{table.name}', {options})").first()
    assert done.rewritten_data_files_count == 3
    assert newest(table) == {1: 2, 2: 3, 3: 4}
    spark.sql(f"DELETE FROM {table.name} WHERE id = 2")
    assert newest(table) == {1: 2, 3: 4}


@pytest.mark.parametrize("partition_by", [(), *samples.PARTITIONS])
def test_every_type_and_transform(spark, warehouse, partition_by):
    rows = samples.every_type()
    table = Shared(spark, warehouse, rows, partition_by=partition_by)
    table.ours.insert(rows)
    assert table.read().sort_by("id").to_pylist() == rows.to_pylist()
    test = (
        "id = 2 AND small = 17 AND price = 14.20 AND wide = 1.28 AND day = '2027-03-01' AND text LIKE 'éé%'"
    )
    assert table.read("id", test)["id"].to_pylist() == [2]
    if partition_by:
        # Spark's copies of these rows must fall into the partitions that ours are in.
        spark.sql(f"INSERT INTO {table.name} SELECT * FROM {table.name} WHERE id <> 2")
        assert sorted(
            row[0] for row in spark.sql(f"SELECT record_count FROM {table.name}.partitions").collect()
        ) == [1, 2, 2]
