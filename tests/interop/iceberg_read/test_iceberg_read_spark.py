"""Tables that Spark wrote, with Spark's own reads as the truth."""

import random
import time
from collections import Counter

import pytest

from iceberg_read.histories import DeleteFiles
from iceberg_read.reading import Reader, State, bag, check_conformance, check_laws, check_starting_modes
from peers.spark import add_folder_catalog

FILTERS = [
    ("id < 12", lambda row: row[0] < 12),
    ("id = 21", lambda row: row[0] == 21),
    ("part = 1", lambda row: row[1] == 1),
    ("day >= '1970-01-01 00:00:00Z'", lambda row: row[2].year >= 1970),
]


@pytest.fixture(scope="module")
def warehouse(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("warehouse")
    add_folder_catalog(spark, "reads", folder)
    return folder


class History:
    def __init__(self, spark, warehouse, name, version, mode, partitioning, properties=""):
        self.spark, self.name, self.folder = spark, f"reads.db.{name}", warehouse / "db" / name
        modes = "".join(f", 'write.{verb}.mode' = '{mode}'" for verb in ("delete", "update", "merge"))
        spark.sql(
            f"""CREATE TABLE {self.name} (id INT, part INT, day TIMESTAMP, v STRING,
                s STRUCT<l: ARRAY<STRUCT<x: INT>>, m: MAP<STRING, DECIMAL(9, 2)>>) USING iceberg
                PARTITIONED BY ({partitioning}) TBLPROPERTIES ('format-version' = '{version}' {modes} {properties})"""
        )
        self.states, self.next_id, self.added, self.inner = [], 0, "", "x"

    def rows(self):
        return bag(self.spark.table(self.name).toArrow())

    def do(self, statement):
        self.spark.sql(statement.replace("$T", self.name))
        table = self.spark._jvm.org.apache.iceberg.spark.Spark3Util.loadIcebergTable(
            self.spark._jsparkSession, self.name
        )
        head = table.currentSnapshot()
        if head.snapshotId() not in [state.id for state in self.states]:
            self.states.append(State(head.snapshotId(), head.timestampMillis(), self.rows()))

    def source(self, low, high, text):
        return f"""SELECT CAST(id AS INT) id, CAST(id % 2 AS INT) part, timestamp_seconds((id % 3 - 1) * 80000) day,
            IF(id % 5 = 0, NULL, '{text}') v, IF(id % 4 = 0, NULL, struct(array(struct(CAST(id AS INT) {self.inner}), NULL) l,
            map('k', CAST(id / 4 AS DECIMAL(9, 2))) m)) s {self.added} FROM range({low}, {high}, 1, 1)"""

    def insert(self):
        self.do(f"INSERT INTO $T {self.source(self.next_id, self.next_id + 12, 'new')}")
        self.next_id += 12

    def change(self, verb, chooser):
        low = chooser.randrange(self.next_id - 6)
        statements = {
            "delete": f"DELETE FROM $T WHERE id % 7 = {low % 7}",
            "update": f"UPDATE $T SET v = 'u{low}', part = 1 - part WHERE id BETWEEN {low} AND {low + 3}",
            "merge": f"""MERGE INTO $T t USING ({self.source(low, low + 6, "merged")}) n ON t.id = n.id
                WHEN MATCHED AND n.id % 3 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""",
        }
        self.do(statements[verb])

    def call(self, procedure, arguments=""):
        self.do(f"CALL reads.system.{procedure}(table => '$T' {arguments})")

    def evolve(self):
        for change in ("ALTER COLUMN id TYPE BIGINT", "RENAME COLUMN s.l.element.x TO y", "ADD COLUMN w INT"):
            self.do(f"ALTER TABLE $T {change}")
        self.added, self.inner = ", 7 w", "y"
        for state in self.states:
            state.rows = Counter((*row, None) for row in state.rows.elements())


@pytest.mark.parametrize(
    ("version", "mode", "partitioning", "properties"),
    [
        (2, "copy-on-write", "days(day)", ", 'write.avro.compression-codec' = 'snappy'"),
        (
            2,
            "merge-on-read",
            "part",
            ", 'write.delete.granularity' = 'partition', 'commit.manifest.min-count-to-merge' = '3'",
        ),
        (3, "merge-on-read", "bucket(2, id)", ""),
    ],
)
def test_random_history(
    spark, warehouse, command, program, tmp_path, version, mode, partitioning, properties
):
    chooser = random.Random(version + len(mode))
    history = History(spark, warehouse, f"t{version}{mode[0]}", version, mode, partitioning, properties)
    reader = Reader(command, history.folder)
    for phase in range(2):
        history.insert()
        for verb in chooser.sample(["delete", "update", "merge"], 3):
            history.change(verb, chooser)
        if phase == 0:
            history.evolve()
            history.do("ALTER TABLE $T ADD PARTITION FIELD truncate(16, id)")
            history.do("ALTER TABLE $T CREATE TAG early")
            tagged = history.states[-1].rows
            if version == 2 and mode == "merge-on-read":
                history.call("rewrite_position_delete_files", ", options => map('rewrite-all', 'true')")
                history.do("ALTER TABLE $T SET TBLPROPERTIES ('format-version' = '3')")
    merged_on_read = len(history.states) - 1
    history.call("rewrite_data_files", ", options => map('rewrite-all', 'true')")
    history.do("DELETE FROM $T WHERE id >= 16")
    history.insert()
    history.change("update", chooser)
    check_laws(reader, history.states, "id", FILTERS, windows=4, seed=version)
    check_conformance(program, history.folder)
    assert bag(reader.arrow(ref="early")) == Counter(row[:-1] for row in tagged.elements())

    def write_more():
        history.change("delete", chooser)
        return history.states[-1].rows

    states = history.states
    check_starting_modes(reader, tmp_path / "whole", states[0].rows, Counter(), states[-1].rows, write_more)

    oldest = states[merged_on_read]
    history.do("ALTER TABLE $T DROP TAG early")
    history.call("expire_snapshots", f", older_than => timestamp_millis({oldest.time})")
    kept = Counter(reader.changes(after_snapshot=oldest.id))
    assert Counter(reader.changes(start=1)) >= kept
    assert "expired" in reader.notes
    check_conformance(program, history.folder)
    whole = Counter(reader.changes(start=1)) != kept
    before_earliest = states[merged_on_read - 1].rows if whole else oldest.rows
    check_starting_modes(
        reader, tmp_path / "expired", oldest.rows, before_earliest, states[-1].rows, write_more
    )


def test_empty_table_branch_and_late_publishing(spark, warehouse, command, tmp_path):
    history = History(spark, warehouse, "branches", 2, "merge-on-read", "part")
    reader = Reader(command, history.folder)

    def first_commit():
        history.insert()
        return history.rows()

    check_starting_modes(reader, tmp_path, Counter(), Counter(), Counter(), first_commit)
    history.do("ALTER TABLE $T CREATE BRANCH audit")
    history.do(f"INSERT INTO $T.branch_audit {history.source(50, 52, 'staged')}")
    history.do("DELETE FROM $T.branch_audit WHERE id = 3")
    staged = bag(spark.table(f"{history.name}.branch_audit").toArrow())
    assert (bag(reader.arrow()), bag(reader.arrow(ref="audit"))) == (history.rows(), staged)
    published = time.time_ns() // 10**6
    history.call("fast_forward", ", branch => 'main', to => 'audit'")
    assert bag(reader.arrow(start=1, end=published)) == history.states[0].rows
    late = [(kind, row[0]) for kind, row in reader.changes(start=published)]
    assert sorted(late) == [("delete", 3), ("insert", 50), ("insert", 51)]
    assert reader.changes(start=published, ref="audit") == []
    history.call("rollback_to_snapshot", f", snapshot_id => {history.states[0].id}")
    assert reader.changes(start=published) == []


def test_variants_and_other_file_formats(spark, warehouse, command):
    spark.sql(
        "CREATE TABLE reads.db.odd (id INT, v VARIANT) USING iceberg TBLPROPERTIES ('format-version' = '3')"
    )
    spark.sql("""INSERT INTO reads.db.odd VALUES (1, parse_json('{"a": [1, "x"]}')), (2, NULL)""")
    reader = Reader(command, warehouse / "db/odd")
    variant = spark.sql("SELECT v FROM reads.db.odd WHERE id = 1").first().v
    (_, (metadata, value)), null = sorted(reader.rows(), key=lambda row: row[0])
    assert type(variant)(value, metadata).toPython() == variant.toPython() == {"a": [1, "x"]}
    assert null == (2, None)
    spark.sql(
        "CREATE TABLE reads.db.orc USING iceberg TBLPROPERTIES ('write.format.default' = 'orc') AS SELECT 1 id"
    )
    assert "only Parquet" in Reader(command, warehouse / "db/orc").error()


def test_spark_agrees_with_the_model_of_delete_files(spark, warehouse, tmp_path):
    """The tests without a JVM build their own delete files, and trust their own account of the rows."""
    history = DeleteFiles(tmp_path, seed=1, partitioned=True)
    spark.sql(f"CALL reads.system.register_table('db.deletes', '{history.writer.table.metadata_location}')")
    for state in history.states[5::2]:
        assert (
            bag(spark.sql(f"SELECT * FROM reads.db.deletes VERSION AS OF {state.id}").toArrow()) == state.rows
        )
