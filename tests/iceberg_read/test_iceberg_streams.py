"""Where a stream over a table that PyIceberg wrote starts, and how it resumes."""

from collections import Counter

import pytest

from iceberg_read.reading import check_starting_modes


def rows(*keys):
    return Counter((key, None) for key in keys)


@pytest.fixture
def checkpoint(tmp_path):
    return tmp_path / "checkpoint"


@pytest.fixture
def modes(writer, reader, tmp_path):
    def check(oldest, before_earliest, newest):
        def write_more():
            writer.commit("append", [writer.file([(9, None)])])
            return newest + rows(9)

        check_starting_modes(reader, tmp_path, oldest, before_earliest, newest, write_more)

    return check


def test_modes_on_an_empty_table(modes):
    modes(rows(), rows(), rows())


def test_modes_on_an_expired_table(writer, modes):
    first = writer.append(1)
    writer.append(2)
    writer.append(3)
    writer.expire(first)
    modes(rows(1, 2), rows(1), rows(1, 2, 3))


def test_modes_when_the_oldest_snapshot_is_a_rewrite(writer, modes):
    first = writer.append(1, 2)
    writer.delete("id = 1")
    writer.append(3)
    writer.expire(first)
    modes(rows(2), rows(2), rows(2, 3))


def test_modes_on_a_compacted_table(writer, modes):
    writer.append(1)
    writer.append(2)
    writer.compact()
    modes(rows(1), rows(), rows(1, 2))


def test_modes_on_a_merge_on_read_table(writer, modes):
    data = writer.file([(1, None), (2, None), (3, None), (4, None)])
    writer.commit("overwrite", [data, writer.position_deletes([(data.file_path, 0)])])
    writer.commit("delete", [writer.equality_deletes(["id"], [(3,)])])
    modes(rows(2, 3, 4), rows(), rows(2, 4))


def test_expiry_of_what_was_read_is_harmless(writer, reader, checkpoint):
    first, second = writer.append(1), writer.append(2)
    assert reader.drain_ids(checkpoint) == [1, 2]
    third = writer.append(3)
    writer.expire(first)
    assert reader.drain_ids(checkpoint) == [3]
    writer.compact()
    writer.append(4)
    writer.expire(second, third)
    assert reader.drain_ids(checkpoint) == [4]


@pytest.mark.parametrize("read_before", [0, 1])
def test_expiry_of_unread_commits_is_an_error(writer, reader, checkpoint, read_before):
    read = [writer.append(0) for _ in range(read_before)]
    assert reader.drain_ids(checkpoint) == [0] * read_before
    unread = writer.append(1)
    writer.append(2)
    writer.expire(*read, unread)
    assert "expired" in reader.drain_error(checkpoint)


def test_a_rewrite_after_an_expired_checkpoint_can_be_skipped_but_not_read(
    writer, reader, checkpoint, tmp_path
):
    first = writer.append(1, 2)
    assert reader.drain_ids(checkpoint) == reader.drain_ids(tmp_path / "changes", as_="changes") == [1, 2]
    writer.delete("id = 1")
    writer.append(3)
    writer.expire(first)
    assert reader.drain_ids(checkpoint, option="streaming-skip-overwrite-snapshots=true") == [3]
    assert "expired" in reader.drain_error(tmp_path / "changes", as_="changes")


def test_a_tag_does_not_hide_a_gap(writer, reader, checkpoint):
    first = writer.append(1)
    writer.table.manage_snapshots().create_tag(first.snapshot_id, "kept").commit()
    assert reader.drain_ids(checkpoint) == [1]
    unread = writer.append(2)
    writer.append(3)
    writer.expire(unread)
    assert "expired" in reader.drain_error(checkpoint)


def test_rollback_past_the_checkpoint_is_an_error(writer, reader, checkpoint):
    first = writer.append(1)
    writer.append(2)
    assert reader.drain_ids(checkpoint) == [1, 2]
    writer.roll_back(first)
    assert "rolled back" in reader.drain_error(checkpoint)
    writer.append(3)
    assert "rolled back" in reader.drain_error(checkpoint)


def test_bootstrap_after_a_delete(writer, reader, checkpoint):
    writer.append(1, 2)
    writer.delete("id = 1")
    assert reader.drain_ids(checkpoint, starting_offset="latest-snapshot") == [2]
    writer.append(3)
    assert reader.drain_ids(checkpoint) == [3]


def test_one_file_a_batch_passes_over_a_compaction(writer, reader, checkpoint):
    writer.commit("append", [writer.file([(key, None)]) for key in (1, 2, 3)])
    writer.compact()
    writer.append(9)
    assert reader.drain_ids(checkpoint, option="streaming-max-files-per-micro-batch=1") == [1, 2, 3, 9]


def test_huge_row_counts_do_not_stall(writer, reader, checkpoint):
    files = [writer.file([(key, None)]) for key in (1, 2, 3)]
    for each in files:
        each[4] = 2**30
        assert each.record_count == 2**30
    writer.commit("append", files)
    assert reader.drain_ids(checkpoint) == [1, 2, 3]


def test_overwrites_and_deletes_stop_rows_unless_skipped(writer, reader, checkpoint):
    writer.append(1, 2)
    writer.delete("id = 1")
    writer.append(3)
    writer.delete("id = 3")
    writer.append(4)
    skip = "streaming-skip-{}-snapshots=true"
    assert "streaming-skip-overwrite-snapshots" in reader.drain_error(checkpoint)
    assert "streaming-skip-delete-snapshots" in reader.drain_error(
        checkpoint, option=skip.format("overwrite")
    )
    assert reader.drain_ids(checkpoint, option=skip.format("delete")) == [4]


def test_a_checkpoint_is_tied_to_its_table_and_branch(writer, reader, checkpoint):
    first = writer.append(1)
    writer.table.manage_snapshots().create_branch(first.snapshot_id, "other").commit()
    writer.append(2, branch="other")
    assert reader.drain_ids(checkpoint, ref="other") == [1, 2]
    assert "another table or branch" in reader.drain_error(checkpoint)
    writer.catalog.drop_table("db.t")
    writer.table = writer.catalog.create_table("db.t", writer.table.schema())
    writer.table.manage_snapshots().create_branch(writer.append(1).snapshot_id, "other").commit()
    assert "another table or branch" in reader.drain_error(checkpoint, ref="other")


def test_from_timestamp_is_inclusive(writer, reader, checkpoint):
    writer.append(1)
    second = writer.append(2)
    writer.append(3)
    assert reader.drain_ids(checkpoint, from_timestamp=second.timestamp_ms) == [2, 3]
