"""Iceberg's reference REST catalog, and S3."""

import itertools
import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest
from gateway import gateway
from pyarrow import fs
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.catalog.sql import SqlCatalog

from peers.s3 import delayed
from support.commands import run
from support.driver import Driver, orders


@pytest.fixture
def name():
    return f"db.t{uuid.uuid4().hex}"


@pytest.fixture
def direct(command, tmp_path, iceberg_rest):
    return Driver(command, tmp_path, iceberg_rest.uri)


@pytest.fixture
def gate(iceberg_rest):
    with gateway(iceberg_rest.url) as server:
        yield server


@pytest.fixture
def gated(command, tmp_path, gate):
    return Driver(command, tmp_path, gate.uri, {"http.retry-wait-ms": 1})


@pytest.fixture
def table(direct, name):
    direct("create", name, "--like", orders(1))
    return name


@pytest.mark.parametrize("version", [2, 3])
def test_every_operation(direct, iceberg_rest, version):
    name = f"outer.in ner.v{version} & more"
    definition = ["--key", "id", "--partition-by", "bucket(2, id)", "--property", f"format-version={version}"]
    direct("create", name, "--like", orders(1), *definition)
    assert "exists" in direct.refusal("create", name, "--like", orders(1))
    assert "no table" in direct.refusal("read", "outer.none")
    direct("insert", name, orders(1, 2, 3, 4))
    direct("delete", name, "--where", "id = 1", "--mode", "merge-on-read")
    direct("merge", name, orders(4, 5))
    direct("compact", name)
    direct("expire", name, "--older-than", "now")
    theirs = RestCatalog("rest", uri=iceberg_rest.url).load_table(name)
    assert sorted(theirs.scan().to_arrow()["id"].to_pylist()) == direct.ids(name) == [2, 3, 4, 5]
    assert (theirs.format_version, len(theirs.snapshots())) == (version, 1)
    assert theirs.schema().identifier_field_names() == {"id"}


def test_eight_processes_lose_nothing(direct, table):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: direct("insert", table, orders(i)), range(24)))
    assert direct.ids(table) == list(range(24))


def test_racing_syncs_apply_each_row_once_and_add_a_column(direct, command, tmp_path, name):
    uri = f"sqlite:///{tmp_path}/catalog.db"
    local = Driver(command, tmp_path, uri)
    local("create", "t", "--like", orders(1))
    source = SqlCatalog("default", uri=uri).load_table("default.t")
    for step, rows in enumerate([orders(0), orders(1), orders(2).append_column("note", [["new"]])]):
        source.update_schema().union_by_name(rows.schema).commit()
        source.append(rows)
        arguments = ("sync", "t", name, "--target-catalog", direct.catalog, "--available-now")
        with ThreadPoolExecutor(4) as pool:
            for job in [pool.submit(local, *arguments) for _ in range(4)]:
                job.result()
        assert direct.ids(name) == list(range(step + 1))
    assert direct.rows("read", name).sort_by("id")["note"].to_pylist() == [None, None, "new"]


def test_a_bearer_token(gated, gate, table):
    gate.token = "right-token"
    assert "401" in gated.refusal("read", table)
    gated.options["token"] = "wrong-token"
    assert "wrong-token" not in gated.refusal("read", table)
    gated.options["token"] = gate.token
    gated("insert", table, orders(1))
    assert gated.ids(table) == [1]


def test_client_credentials_and_a_token_that_is_revoked(gated, gate, table):
    gate.token = "none yet"
    gate.login = {
        "grant_type": "client_credentials",
        "client_id": "me",
        "client_secret": "a:b&c",
        "scope": "catalog",
    }
    gated.options["credential"] = "me:wrong-secret"
    message = gated.refusal("read", table)
    assert "cannot log in" in message
    assert "wrong-secret" not in message

    def revoke_at_the_commit(method, path):
        if method == "POST" and "/tables/" in path:
            gate.token, gate.fault = "revoked", lambda *request: None

    gated.options["credential"] = "me:a:b&c"
    gate.fault = revoke_at_the_commit
    gate.requests.clear()
    gated("insert", table, orders(1))
    assert gate.requests.count(("POST", "/v1/oauth/tokens")) == 2
    assert gated.ids(table) == [1]


def test_tls_is_verified(command, tmp_path, iceberg_rest, table):
    files = (tmp_path / "certificate.pem", tmp_path / "key.pem")
    subject = ("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
    run(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-out",
        files[0],
        "-keyout",
        files[1],
        *subject,
    )
    with gateway(iceberg_rest.url, files) as gate:
        ours = Driver(command, tmp_path, gate.uri)
        assert "not trusted" in ours.refusal("read", table)
        assert not gate.requests
        ours.options["http.ca-file"] = files[0]
        ours("insert", table, orders(1))
        assert ours.ids(table) == [1]


@pytest.mark.parametrize(
    "fault", ["drop before", "drop after", "503 before", "500 after", "truncate", "repeat", "delay"]
)
def test_each_request_breaks_in_turn(gated, gate, direct, table, fault):
    held = [0]
    direct("insert", table, orders(0))
    for victim in itertools.count():
        gate.requests.clear()
        gate.fault = lambda method, path, victim=victim: fault if len(gate.requests) == victim + 1 else None
        done = gated.attempt("merge", table, orders(0, victim + 1), "--key", "id")
        held += [victim + 1] if done.returncode == 0 else []
        assert direct.ids(table) == held, done.stderr
        if len(gate.requests) <= victim:
            assert done.returncode == 0
            break
        if gate.requests[victim][0] == "POST":
            assert (b"may or may not" in done.stderr) == fault.endswith("before"), done.stderr
    assert direct.rows("history", table).num_rows == len(held)


def test_an_unknown_outcome_deletes_nothing(gated, gate, direct, table):
    def lose_the_reply_and_all_after(method, path):
        if method == "POST":
            gate.fault = lambda *request: "drop before"
            return "drop after"

    gate.fault = lose_the_reply_and_all_after
    assert "may or may not" in gated.refusal("insert", table, orders(1))
    assert direct.ids(table) == [1]


def without_keys(s3):
    return s3.environment | {"AWS_ACCESS_KEY_ID": "nobody", "AWS_SECRET_ACCESS_KEY": "not-the-secret"}


@pytest.mark.parametrize("form", ["config", "storage-credentials", "expired"])
def test_vended_credentials(gated, gate, s3, name, form):
    folder = f"s3://{s3.bucket}/{name}"
    gated.environment = without_keys(s3)
    gated("create", name, "--like", orders(1), "--property", f"write.data.path={folder}")
    assert "not-the-secret" not in gated.refusal("insert", name, orders(1))
    wrong = s3.options | {"s3.secret-access-key": "wrong"}
    scoped = [{"prefix": f"s3://{s3.bucket}/", "config": wrong}, {"prefix": folder, "config": s3.options}]

    def vend():
        if form == "storage-credentials":
            return {"config": wrong, form: scoped}
        expired = form == "expired" and len(gate.requests) == 2
        return {"config": wrong | {"s3.session-token-expires-at-ms": "1"} if expired else s3.options}

    gate.vend = vend
    gate.requests.clear()
    gated("insert", name, orders(1))
    assert gated.ids(name) == [1]


def test_a_sqlite_catalog_over_s3(command, tmp_path, s3):
    uri, warehouse = f"sqlite:///{tmp_path}/catalog.db", f"s3://{s3.bucket}/{uuid.uuid4()}"
    ours = Driver(command, tmp_path, uri, s3.options | {"warehouse": warehouse}, without_keys(s3))
    ours("create", "db.t", "--like", orders(1), "--partition-by", "region")
    ours("insert", "db.t", orders(1, 2, 3).set_column(1, "region", [["a:b", "100% c", "é/+"]]))
    theirs = SqlCatalog("default", uri=uri, **s3.options).load_table("db.t")
    theirs.append(orders(4))
    ours("delete", "db.t", "--where", "id = 2")
    ours("expire", "db.t", "--older-than", "now")
    assert sorted(theirs.refresh().scan().to_arrow()["id"].to_pylist()) == ours.ids("db.t") == [1, 3, 4]
    stored = s3.filesystem().get_file_info(fs.FileSelector(warehouse.removeprefix("s3://"), recursive=True))
    data = [each.path for each in stored if each.extension == "parquet"]
    assert len(data) == 3

    hadoop = {"fs.s3a.access.key": s3.access_key, "fs.s3a.secret.key": s3.secret_key}
    by_path = Driver(command, tmp_path, None, hadoop, without_keys(s3))
    folder = warehouse.replace("s3:", "s3a:") + "/db/t"
    assert "trust-newest-metadata" in by_path.refusal("read", folder)
    by_path = Driver(command, tmp_path, None, hadoop | {"trust-newest-metadata": "true"}, without_keys(s3))
    assert by_path.ids(folder) == [1, 3, 4]
    assert "catalog" in by_path.refusal("insert", folder, orders(5))
    assert "not an Iceberg table" in by_path.refusal("read", folder + "-none")
    s3.filesystem().delete_file(data[0])
    assert data[0] in by_path.refusal("read", folder)


def test_small_files_on_s3_take_one_request_and_wrong_sizes_do_no_harm(command, tmp_path, s3):
    uri, warehouse = f"sqlite:///{tmp_path}/catalog.db", f"s3://{s3.bucket}/{uuid.uuid4()}"
    with delayed(s3, 0) as (watched, log):
        ours = Driver(
            command, tmp_path, uri, watched.options | {"warehouse": warehouse}, without_keys(watched)
        )
        ours("create", "db.t", "--like", orders(1))
        for first in (1, 4, 7):
            ours("insert", "db.t", orders(first, first + 1, first + 2))
        for gone in (4, 5):
            ours("delete", "db.t", "--where", f"id = {gone}", "--mode", "merge-on-read")
        left = [1, 2, 3, 6, 7, 8, 9]
        before = log.stat().st_size
        assert ours.ids("db.t") == left
        paths = [line.split()[2] for line in log.read_text()[before:].splitlines()]
        once = [path for path in paths if path.endswith((".parquet", "-m0.avro"))]
        assert len(once) == len(set(once)) == 10

        files = s3.filesystem()
        data = [path[1:] for path in once if path.endswith(".parquet") and "deletes" not in path]
        for path, padding in zip(data, (0, 3000, 2_000_000), strict=True):
            rows = pq.read_table(path, filesystem=files).replace_schema_metadata({"padding": "x" * padding})
            size = files.get_file_info(path).size
            pq.write_table(rows, path, filesystem=files, store_schema=padding > 0, write_statistics=False)
            assert (files.get_file_info(path).size > size) == (padding > 0)
        assert ours.ids("db.t") == left
        ours("compact", "db.t")
    theirs = SqlCatalog("default", uri=uri, **s3.options).load_table("db.t")
    assert sorted(theirs.scan().to_arrow()["id"].to_pylist()) == left


def test_each_call_to_s3_breaks_in_turn(program, s3):
    environment = os.environ | s3.environment | {"TAILRACE_SWEEP_S3": "1"}
    run(program("test_iceberg_faults"), "--test-case=a full read,insert", env=environment)


def test_storage_on_s3(program, s3):
    run(program("test_io_s3"), env=os.environ | s3.environment)
