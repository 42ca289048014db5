"""Rewriting a row does not change which of a key's rows is the newest."""

import json
from datetime import UTC, datetime, timedelta
from random import Random

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyiceberg.table import StaticTable

import tailrace
from iceberg_read.writing import Writer

SCHEMA = pa.schema({"id": pa.int64(), "part": pa.string(), "serial": pa.int64(), "mark": pa.int64()})


def rows(*values):
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=False)) for row in values], SCHEMA)


def newest(table, key="id"):
    found = table.read(key=key).to_arrow()
    return dict(zip(found[key].to_pylist(), found["serial"].to_pylist(), strict=True))


def create(folder, version, partition_by=(), key=(), **properties):
    properties = {"format-version": max(version, 2), **properties}
    tailrace.create(folder, SCHEMA, key=key, partition_by=partition_by, properties=properties)
    if version == 1:
        file = folder / "metadata/v1.metadata.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format-version": 1}))
    return tailrace.open(folder)


@pytest.mark.parametrize("partition_by", [(), "part", "bucket(2, id)"])
@pytest.mark.parametrize("key", [(), "id"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_rewrites_against_a_list_in_order_of_age(tmp_path, version, partition_by, key):
    """Each commit has several files, and the list of manifests is merged often."""
    properties = {"write.target-file-size-bytes": 100, "commit.manifest.min-count-to-merge": 3}
    table = create(tmp_path, version, partition_by, key, **properties)
    random, serials = Random(f"{version}{partition_by}{key}"), iter(range(1000))
    live = []
    for step in range(40):
        action = (
            random.choice(["insert", "insert", "delete", "update", "upsert", "compact"]) if live else "insert"
        )
        mode = random.choice(["copy-on-write", "merge-on-read"][: min(version, 2)])
        if action == "insert":
            count = random.choice([1, 2, 7])
            added = [(random.randrange(8), random.choice("abc"), next(serials)) for _ in range(count)]
            table.insert(rows(*added))
            live += sorted(added, key=lambda row: row[1] if partition_by == "part" else "")
        elif action == "compact":
            table.compact(target_file_size=random.choice([2500, 1 << 20]))
        else:
            chosen = live.pop(random.randrange(len(live)))
            if action == "delete":
                table.delete(f"serial = {chosen[2]}", mode=mode)
            elif action == "update":
                table.update({"mark": step}, f"serial = {chosen[2]}", mode=mode)
            else:
                table.upsert(pa.table({"serial": [chosen[2]], "mark": [step]}), "serial", mode=mode)
            live += [chosen] * (action != "delete")
        assert newest(table) == {id_: serial for id_, _, serial in live}, (step, action)
        assert table.read(key=[]).to_arrow().num_rows == len(live)


def test_a_copy_takes_the_place_of_its_original_and_drags_nothing_along(tmp_path):
    table = tailrace.create(tmp_path, SCHEMA, partition_by="part")
    table.insert(rows((1, "a", 1), (5, "a", 2), (6, "a", 3), (1, "b", 4), (9, "c", 5)))
    for serial, copied in ((2, 2), (3, 1)):
        assert table.delete(f"serial = {serial}").copied == copied
        assert newest(table)[1] == 4


@pytest.mark.parametrize(("merges", "created"), [("true", "1"), ("false", "5")])
def test_neighbouring_manifests_that_are_rewritten_become_one(tmp_path, merges, created):
    table = tailrace.create(tmp_path, SCHEMA, properties={"commit.manifest-merge.enabled": merges})
    for serial in range(5):
        table.insert(rows((1, "a", serial)))
    table.compact()
    assert dict(table.history().to_arrow()["summary"].to_pylist()[-1])["manifests-created"] == created
    assert newest(table) == {1: 4}


def moved_between_partitions(folder, version=2):
    table = create(folder, version, "part")
    for row in ((1, "a", 1), (1, "b", 2), (2, "a", 3), (3, "a", 4)):
        table.insert(rows(row))
    return table


@pytest.mark.parametrize("version", [2, 3])
def test_rows_keep_their_age_through_a_compaction_and_expiry(tmp_path, version):
    table = moved_between_partitions(tmp_path / "source", version)
    assert table.compact()["rewritten_data_files"] == 3
    table.expire(datetime.now(UTC) + timedelta(days=1))
    assert newest(table) == {1: 2, 2: 3, 3: 4}
    assert table.read(key="id", where="id = 1").to_arrow()["serial"].to_pylist() == [2]
    assert table.read().to_arrow().num_rows == 4
    peer = StaticTable.from_metadata(str(tmp_path / "source"))
    assert (
        peer.scan().to_arrow().sort_by("serial").to_pylist()
        == table.read().to_arrow().sort_by("serial").to_pylist()
    )

    table.sync(tmp_path / "copy", key="id", available_now=True, max_files=1)
    assert newest(tailrace.open(tmp_path / "copy")) == {1: 2, 2: 3, 3: 4}

    added = table.insert(rows((1, "c", 5))).snapshot_id
    table.delete("serial = 5")
    restored = table.read(after_snapshot=added, key="id", reading="net").to_arrow()
    assert restored["serial"].to_pylist() == [2]
    table.delete("serial = 2")
    assert newest(table)[1] == 1


def test_ages_count_when_the_keys_do_not_fit_the_budget(tmp_path):
    table = tailrace.create(tmp_path, SCHEMA, partition_by="part")
    count = 200_000
    for serial, (part, ids) in enumerate([("a", range(count)), ("b", range(0, count, 2)), ("a", range(10))]):
        table.insert(pa.table({"id": ids, "part": [part] * len(ids), "serial": [serial] * len(ids)}))
    table.compact()
    found = table.read(key="id", memory_budget=1 << 20).to_arrow().sort_by("id")
    assert found["serial"].to_pylist() == [2 if id_ < 10 else 1 - id_ % 2 for id_ in range(count)]


def test_a_column_may_have_the_name_of_the_ages(tmp_path):
    name = "_last_updated_sequence_number"
    table = tailrace.create(tmp_path, SCHEMA.append(pa.field(name, pa.string())), partition_by="part")
    for row in ((1, "a", 1), (1, "b", 2), (2, "a", 3)):
        table.insert(rows(row).append_column(name, [["own"]]))
    table.compact()
    assert newest(table) == {1: 2, 2: 3}
    assert table.read().to_arrow()[name].to_pylist() == ["own"] * 3


def test_copies_in_the_target_of_a_sync_keep_their_age(tmp_path):
    source = tailrace.create(tmp_path / "source", SCHEMA, key="serial")
    for change in ([(1, "a", 1), (2, "a", 2)], [(1, "a", 3)], [(7, "a", 2)]):
        source.upsert(rows(*change))
        source.sync(tmp_path / "copy", available_now=True)
    assert newest(tailrace.open(tmp_path / "copy")) == {1: 3, 7: 2}
    assert newest(tailrace.open(tmp_path / "copy"), "part") == {"a": 2}


@pytest.mark.parametrize(("budget", "new_files"), [(None, 1), (1000, 3)])
def test_a_change_that_is_spread_over_files_adds_one_if_its_rows_fit_the_budget(tmp_path, budget, new_files):
    table = tailrace.create(tmp_path, SCHEMA)
    table.insert(rows((3, "c", 9)))
    for serial in range(3):
        table.insert(rows((1, "a", serial), (2, "b", serial)))
    table.update({"mark": 1}, "part = a", memory_budget=budget)
    summary = dict(table.history().to_arrow()["summary"].to_pylist()[-1])
    assert int(summary["total-data-files"]) == 4 + new_files
    assert newest(table) == {1: 2, 2: 2, 3: 9}


def test_a_small_table_that_is_rewritten_whole_is_one_file_in_order(tmp_path):
    table = tailrace.create(tmp_path, SCHEMA)
    for first in (0, 3):
        table.insert(rows((first, "a", first), (1, "b", first + 1), (0, "b", first + 2)))
    table.update({"mark": 1}, "part = a")
    assert dict(table.history().to_arrow()["summary"].to_pylist()[-1])["total-data-files"] == "1"
    assert table.read().to_arrow()["serial"].to_pylist() == [1, 2, 4, 5, 0, 3]


def test_copies_stay_older_than_an_append_that_overtakes_them(tmp_path):
    table = tailrace.create(tmp_path, SCHEMA)
    table.insert(rows((1, "a", 1), (2, "a", 2)))
    change = pa.table({"id": [2], "serial": [3]})

    def overtaken():
        tailrace.open(tmp_path).insert(rows((1, "a", 4)))
        yield from change.to_batches()

    summary = table.upsert(pa.RecordBatchReader.from_batches(change.schema, overtaken()), "id")
    assert (summary.updated, summary.copied) == (1, 1)
    assert newest(table) == {1: 4, 2: 3}
    assert len(list(tmp_path.rglob("*.parquet"))) == 4


@pytest.mark.parametrize(("key", "rewritten"), [("id", 2), (None, 2), ("part", 3)])
def test_format_1_has_no_ages_so_files_pass_others_only_where_the_key_allows(tmp_path, key, rewritten):
    table = moved_between_partitions(tmp_path, 1)
    assert table.compact(key=key or ())["rewritten_data_files"] == rewritten
    assert newest(table, key or "id") == ({"a": 4, "b": 2} if key == "part" else {1: 2, 2: 3, 3: 4})


def test_compaction_keeps_the_order_of_one_commits_partitions(tmp_path):
    table = tailrace.create(tmp_path, SCHEMA, partition_by="part")
    table.insert(rows((0, "b", 1), (1, "b", 2), (5, "c", 3)))
    # The updated row is written before the inserted one.
    table.upsert(rows((7, "b", 1), (7, "a", 4), (1, "a", 5)), "serial")
    table.insert(rows((2, "a", 6), (1, "a", 7), (1, "c", 8)))
    table.insert(rows((3, "a", 9)))
    expected = {1: 8, 2: 6, 3: 9, 5: 3, 7: 1}
    assert newest(table) == expected
    assert table.compact()["added_data_files"] == 3
    assert newest(table) == expected


def test_for_the_key_given_it_keeps_another_writers_order_of_them(tmp_path):
    writer = Writer(tmp_path, SCHEMA)
    writer.table.update_spec().add_identity("part").commit()
    for commit in ([(1, "b", 1, 0), (1, "a", 2, 0)], [(2, "b", 3, 0)], [(3, "b", 4, 0)]):
        writer.commit("append", [writer.file([row], partition=row[1:2]) for row in commit])
    table = tailrace.open("db.t", writer.uri)
    assert table.compact(key="id")["rewritten_data_files"] == 2
    assert newest(table) == {1: 2, 2: 3, 3: 4}


def test_a_file_of_an_earlier_spec_is_not_divided(tmp_path):
    writer = Writer(tmp_path, SCHEMA)
    writer.append((1, "b", 1, 0), (1, "a", 2, 0), (2, "a", 3, 0))
    writer.append((3, "a", 4, 0))
    writer.table.update_spec().add_identity("part").commit()
    table = tailrace.open("db.t", writer.uri)
    table.delete("id = 2")
    assert table.compact()["added_data_files"] == 1
    assert newest(table) == {1: 2, 3: 4}
    table.overwrite(table.read())
    assert {task.file.spec_id for task in writer.table.refresh().scan().plan_files()} == {1}


def test_copies_that_escape_an_equality_delete_on_a_dropped_column_keep_their_order(tmp_path):
    writer = Writer(tmp_path, SCHEMA)
    first = [writer.file([(1, "a", 1, 7), (2, "a", 2, 7), (3, "a", 3, 7)]), writer.file([(1, "a", 4, 7)])]
    writer.commit("append", first)
    writer.append((2, "a", 5, 7))
    writer.commit("delete", [writer.equality_deletes(["mark"], [(None,)])])
    writer.table.update_schema().delete_column("mark").commit()
    table = tailrace.open("db.t", writer.uri)
    assert table.delete("id = 3").copied == 3
    assert newest(table) == {1: 4, 2: 5}
    assert table.read().to_arrow().num_rows == 4


def test_an_equality_delete_does_not_reach_copies_under_a_later_spec(tmp_path):
    writer = Writer(tmp_path)
    writer.append((1, "a"), (2, "a"))
    writer.table.update_spec().add_identity("v").commit()
    writer.commit("delete", [writer.equality_deletes(["id"], [(1,)], partition=("a",))])
    table = tailrace.open("db.t", writer.uri)
    assert table.delete("id = 2").copied == 1
    assert table.read().to_arrow()["id"].to_pylist() == [1]


def test_the_two_zeros_match_in_a_merge_and_differ_as_keys(tmp_path):
    table = tailrace.create(tmp_path, pa.schema({"level": pa.float32(), "serial": pa.int64()}))
    table.insert(pa.table({"level": [0.0, -0.0], "serial": [1, 2]}))
    assert table.read(key="level").to_arrow().num_rows == 2
    source = pa.table({"level": [-0.0], "serial": [3]})
    assert table.upsert(source, "level").updated == 1
    add = tailrace.when_matched().update({"serial": pc.field("target", "serial") + 10})
    assert table.merge(source, "level", [add]).matched_updated == 2
