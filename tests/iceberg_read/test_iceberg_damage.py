"""A file that is missing, cut short or corrupt is an error that names it."""

import gzip

import pytest

from iceberg_read.reading import Reader
from iceberg_read.writing import Writer, local


def header_only(content):
    return content[: content.index(content[-16:]) + 16]


DAMAGE = {
    "missing": None,
    "empty": lambda content: b"",
    "halved": lambda content: content[: len(content) // 2],
    "a byte short": lambda content: content[:-1],
    "noise": lambda content: bytes(reversed(content)),
}


@pytest.mark.parametrize(
    "kind", ["metadata", "list", "manifest", "delete manifest", "data", "positions", "equalities"]
)
def test_damage_is_named(writer, reader, kind):
    data = writer.file([(key, "a") for key in range(9)])
    writer.commit("append", [data])
    deletes = [writer.position_deletes([(data.file_path, 0)]), writer.equality_deletes(["id"], [(5,)])]
    head = writer.commit("delete", deletes)
    manifests = head.manifests(writer.table.io)
    locations = {
        "metadata": writer.table.metadata_location,
        "list": head.manifest_list,
        "manifest": manifests[1].manifest_path,
        "delete manifest": manifests[0].manifest_path,
        "data": data.file_path,
        "positions": deletes[0].file_path,
        "equalities": deletes[1].file_path,
    }
    path = local(locations[kind])
    content = path.read_bytes()
    for index, (name, damage) in enumerate(DAMAGE.items()):
        path.write_bytes(damage(content)) if damage else path.unlink()
        assert path.name in reader.error(start=1 if index % 2 else None), name


@pytest.mark.parametrize("window", [None, 1])
def test_avro_cut_between_blocks_is_noticed(writer, reader, window):
    head = writer.append(1)
    for location in (head.manifests(writer.table.io)[0].manifest_path, head.manifest_list):
        path = local(location)
        path.write_bytes(header_only(path.read_bytes()))
        assert path.name in reader.error(start=window)


@pytest.mark.parametrize("codec", ["null", "gzip", "zstd"])
def test_avro_codecs(tmp_path, command, codec):
    writer = Writer(tmp_path, properties={"write.avro.compression-codec": codec})
    writer.append(1)
    writer.append(2)
    assert writer.reader(command).ids() == writer.reader(command).ids(start=1) == [1, 2]


def test_gzipped_metadata(writer, command):
    writer.append(1)
    path = writer.edited(lambda metadata: None)
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert Reader(command, path).ids() == [1]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda metadata: metadata.update({"format-version": 4}), "format 4"),
        (lambda metadata: metadata.update({"current-snapshot-id": 5}), "snapshot 5"),
        (lambda metadata: metadata["schemas"][0]["fields"][1].update(type="interval"), "interval"),
        (
            lambda metadata: metadata["snapshots"][0].update(
                {"parent-snapshot-id": metadata["current-snapshot-id"]}
            ),
            "own ancestor",
        ),
        (
            lambda metadata: metadata["schemas"][0]["fields"].append(
                {"id": 3, "name": "n", "type": "int", "required": True}
            ),
            "required column 'n'",
        ),
    ],
)
def test_metadata_that_cannot_be_read_rightly(writer, command, edit, message):
    writer.append(1)
    assert message in Reader(command, writer.edited(edit)).error()
