"""Which commits a window holds, and what their changes are."""

import shutil
import time

import pytest

from iceberg_read.reading import Reader, split_changes
from iceberg_read.writing import Writer, local


def stamped(writer, command, stamps, log=None):
    """The table with other stamps on its snapshots. `log` is pairs of a snapshot's index and a time."""

    def edit(metadata):
        for snapshot, stamp in zip(metadata["snapshots"], stamps, strict=True):
            snapshot["timestamp-ms"] = stamp
        ids = [each["snapshot-id"] for each in metadata["snapshots"]]
        entries = enumerate(stamps) if log is None else log
        metadata["snapshot-log"] = [{"snapshot-id": ids[i], "timestamp-ms": at} for i, at in entries]

    return Reader(command, writer.edited(edit))


def commit_times(reader, **options):
    return {row[0]: at for _, row, at in split_changes(reader.arrow(start=1, as_="changes", **options))}


def test_hourly_windows_tile(writer, command):
    for key in (1, 2, 3):
        writer.append(key)
    table = stamped(writer, command, [0, 3599999, 3600000])
    assert table.ids(start=0, end=3600000) == [1, 2]
    assert table.ids(start=3600000, end=7200000) == [3]


def test_start_before_every_commit_and_empty_window(writer, command):
    writer.append(1)
    writer.append(2)
    table = stamped(writer, command, [100, 300])
    assert table.ids(start=5) == [1, 2]
    assert table.notes == ""
    assert table.ids(start=150, end=200, key="id") == []
    assert table.ids(start=301) == []


def test_a_slow_clock_is_raised_to_the_parent(writer, command):
    for key in (1, 2, 3, 4):
        writer.append(key)
    table = stamped(writer, command, [100, 300, 200, 400])
    assert commit_times(table) == {1: 100, 2: 300, 3: 300, 4: 400}
    assert table.ids(start=150, end=300) == []
    assert table.ids(start=300, end=301) == [2, 3]


def test_snapshots_that_the_log_leaves_out(writer, command):
    for key in (1, 2, 3, 4):
        writer.append(key)
    stamps = [100, 200, 300, 400]
    transaction = stamped(writer, command, stamps, [(0, 100), (3, 400)])
    assert commit_times(transaction) == {1: 100, 2: 400, 3: 400, 4: 400}
    assert commit_times(stamped(writer, command, stamps, [(2, 300), (3, 450)])) == {
        1: 100,
        2: 200,
        3: 300,
        4: 450,
    }
    assert commit_times(stamped(writer, command, stamps, [])) == {1: 100, 2: 200, 3: 300, 4: 400}
    assert commit_times(stamped(writer, command, stamps, [(1, 350), (3, 400)])) == {
        1: 350,
        2: 350,
        3: 400,
        4: 400,
    }


def test_rollback(writer, reader):
    first, abandoned = writer.append(1), writer.append(2)
    writer.roll_back(first)
    last = writer.append(3)
    assert commit_times(reader) == {1: first.timestamp_ms, 3: last.timestamp_ms}
    assert reader.ids(start=first.timestamp_ms + 1) == [3]
    assert reader.ids(after_snapshot=first.snapshot_id, to_snapshot=abandoned.snapshot_id) == [2]
    assert "not an ancestor" in reader.error(after_snapshot=abandoned.snapshot_id)


def test_a_late_published_snapshot_counts_from_then(writer, reader):
    first = writer.append(1)
    writer.table.manage_snapshots().create_branch(first.snapshot_id, "audit").commit()
    writer.append(2, branch="audit")
    writer.append(3, branch="audit")
    staged = writer.table.snapshot_by_name("audit")
    assert (reader.ids(), reader.ids(ref="audit")) == ([1], [1, 2, 3])
    time.sleep(0.002)
    writer.move("main", staged.snapshot_id)

    def publish_late(metadata):
        metadata["snapshot-log"][-1]["timestamp-ms"] = staged.timestamp_ms + 5000

    table = Reader(reader.command, writer.edited(publish_late))
    assert table.ids(start=1, end=staged.timestamp_ms + 5000) == [1]
    assert table.ids(start=staged.timestamp_ms + 5000) == [2, 3]
    assert commit_times(table, ref="audit")[3] == staged.timestamp_ms


def test_tags_and_unknown_names(writer, reader):
    first = writer.append((1, "a"))
    writer.table.manage_snapshots().create_tag(first.snapshot_id, "then").commit()
    with writer.table.update_schema() as update:
        update.rename_column("v", "w")
    second = writer.append((2, "b"))
    assert reader.arrow(ref="then").to_pylist() == [{"id": 1, "v": "a"}]
    assert "main, then" in reader.error(ref="than")
    assert "no snapshot 12345" in reader.error(to_snapshot=12345)
    assert "12345" in reader.error(after_snapshot=12345)
    assert "not an ancestor" in reader.error(after_snapshot=second.snapshot_id, to_snapshot=first.snapshot_id)
    assert reader.ids(after_snapshot=second.snapshot_id) == []


@pytest.mark.parametrize("version", ["1", "2"])
def test_expiry_gives_a_subset_and_says_so(tmp_path, command, version):
    writer = Writer(tmp_path, properties={"format-version": version})
    reader = writer.reader(command)
    snapshots = [writer.append(key) for key in (1, 2, 3, 4)]
    assert (reader.ids(start=1), reader.notes) == ([1, 2, 3, 4], "")
    writer.expire(*snapshots[:2])
    assert reader.ids(start=1) == [3, 4]
    assert "expired" in reader.notes
    assert "expired" in reader.error(start=1, as_="net")
    assert (reader.ids(start=snapshots[3].timestamp_ms), reader.notes) == ([4], "")
    assert reader.ids(after_snapshot=snapshots[1].snapshot_id, as_="net") == [3, 4]
    assert "expired" in reader.error(after_snapshot=snapshots[0].snapshot_id, as_="net")
    assert reader.ids() == [1, 2, 3, 4]


def test_a_rewrite_whose_parent_expired_is_outside_retention(writer, reader):
    first = writer.append(1, 2, 3)
    writer.delete("id = 2")
    writer.append(4)
    writer.expire(first)
    assert reader.changes(start=1) == [("insert", (4, None))]
    assert "expired" in reader.notes


def test_delete_files_are_still_changes_when_the_parent_expired(writer, reader):
    data = writer.file([(1, "a"), (2, "b"), (3, "c")])
    gone = [
        writer.commit("append", [data]),
        writer.commit("delete", [writer.position_deletes([(data.file_path, 0)])]),
    ]
    again = writer.position_deletes([(data.file_path, 0), (data.file_path, 1)])
    writer.commit("overwrite", [again, writer.file([(2, "c")])])
    writer.expire(*gone)
    assert reader.changes(start=1) == [("delete", (2, "b")), ("insert", (2, "c"))]
    assert reader.changes(start=1, key="id") == [("update_before", (2, "b")), ("update_after", (2, "c"))]


def test_removing_a_delete_file_brings_rows_back(writer, reader):
    data = writer.file([(1, "a"), (2, "b"), (3, "c")])
    writer.commit("append", [data])
    deletes = [writer.position_deletes([(data.file_path, 0)]), writer.equality_deletes(["id"], [(3,)])]
    before = writer.commit("delete", deletes)
    writer.commit("overwrite", removed=deletes)
    assert reader.changes(after_snapshot=before.snapshot_id) == [("insert", (1, "a")), ("insert", (3, "c"))]


def test_compaction_is_no_change_and_keeps_later_deletes(writer, reader):
    files = [writer.file([(1, "a"), (2, "b")]), writer.file([(3, "c")])]
    read = writer.commit("append", files)
    deleted = writer.commit("delete", [writer.equality_deletes(["id"], [(2,)])])
    writer.commit("replace", [writer.file([(1, "a"), (2, "b"), (3, "c")])], files, read.sequence_number)
    assert reader.changes(after_snapshot=deleted.snapshot_id) == []
    assert reader.ids() == [1, 3]


@pytest.mark.parametrize("version", ["1", "2"])
def test_duplicate_keys_go_by_commit_file_and_row(tmp_path, command, version):
    writer = Writer(tmp_path, properties={"format-version": version})
    reader = writer.reader(command)
    first = writer.append((1, "a"), (2, "a"))
    writer.append((1, "b"), (1, "c"))
    assert sorted(reader.rows(key="id")) == sorted(reader.rows(key="id", start=1)) == [(1, "c"), (2, "a")]
    assert sorted(reader.rows(key="id", start=1, columns="v")) == [("a",), ("c",)]
    assert reader.rows(key="id", start=1, where="v = a") == [(2, "a")]
    assert reader.changes("net", key="id", after_snapshot=first.snapshot_id, where="v = b")[0][0] == "delete"
    before = writer.head
    writer.delete("v = 'c' or v = 'b'")
    assert "delete" not in dict(reader.changes("net", key="id", after_snapshot=before.snapshot_id))


def test_identifier_fields_are_the_key(writer, reader):
    with writer.table.update_schema(allow_incompatible_changes=True) as update:
        update.update_column("id", required=True)
    with writer.table.update_schema() as update:
        update.set_identifier_fields("id")
    writer.append((1, "a"), (2, "a"))
    writer.table.upsert(writer.batch([(2, "b"), (3, "b")]))
    writer.append((3, "c"))
    assert sorted(reader.rows(start=1)) == [(1, "a"), (2, "b"), (3, "c")]


def test_a_window_opens_only_its_own_files(writer, reader):
    snapshots = [writer.append(key) for key in range(8)]
    inside = snapshots[3:5]
    needed = {writer.table.metadata_location, *(each.manifest_list for each in inside)}
    needed |= {each.manifests(writer.table.io)[0].manifest_path for each in inside}
    for path in set(local(writer.table.location()).glob("metadata/*")) - set(map(local, needed)):
        path.unlink()
    assert reader.ids(start=snapshots[3].timestamp_ms, end=snapshots[5].timestamp_ms) == [3, 4]


def test_a_moved_table_with_position_deletes(tmp_path, command):
    (tmp_path / "old").mkdir()
    writer = Writer(tmp_path / "old")
    writer.folder = local(writer.table.location())
    data = writer.file([(1, "a"), (2, "b")])
    writer.commit("overwrite", [data, writer.position_deletes([(data.file_path, 0)], metrics=False)])
    shutil.move(writer.folder, tmp_path / "new home")
    assert Reader(command, tmp_path / "new home").ids() == [2]
