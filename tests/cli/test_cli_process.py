"""Exit statuses, terminals, pipes, signals and secrets."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

WRONG_CALLS = {
    "": "a command is needed",
    "reed orders": "'reed' is not expected",
    "partitions": "tailrace partitions --help",
    "read": "TABLE is required",
    "read orders more": "'more' is not expected",
    "read orders --strat -1h": "'--strat' is not expected",
    "read orders --start -1h --start -2h": "--start",
    "read orders --start ''": "blank",
    "read orders --start 1767225600": "epoch seconds",
    "read orders --start 2027-02-30": "does not exist",
    "read orders --end now": "no start",
    "read orders --start now --end -1h": "before its end",
    "read orders --time-zone Mars/Olympus": "unknown time zone",
    "read orders --as all": "rows, changes or net",
    "read orders --format xml": "no output format",
    "read orders --columns id,nope": "the columns are id, customer, total",
    "read orders --key ''": "empty name",
    "read orders --ref ''": "--ref is empty",
    "read orders --where 'id = one'": "does not fit",
    "read orders --memory-budget lots": "512MiB",
    "read orders --option warehose=x": "did you mean warehouse?",
    "read orders --option warehouse": "NAME=VALUE",
    "read orders --catalog hive://127.0.0.1": "no known kind",
    "delete orders": "--where is required",
    "delete orders --where ''": "names no column",
    "update orders --set id=null": "required",
    "update orders --set total=1 --mode fast": "merge-on-read",
    "create other --like orders.csv --type id=huge": "not a type",
    "create other --like orders.csv --key nope": "no column 'nope'",
    "sync orders copy --target-catalog fluss://127.0.0.1:1": "must be an Iceberg table",
}

FAILURES = {
    "read nowhere": "nowhere",
    "read orders --ref nope": "nope",
    "read orders -o no/such/folder.csv": "cannot write no/such/folder.csv",
    "insert orders absent.csv": "absent.csv",
    "create orders --like orders.csv": "already",
    "partitions add orders a=1": "does not support adding partitions",
}


def test_a_wrong_call_is_status_2_and_any_other_failure_is_1(cli, orders):
    for status, calls in ((2, WRONG_CALLS), (1, FAILURES)):
        for call, cause in calls.items():
            cli.fails(status, cause, *shlex.split(call))
    assert len(cli.rows("history", orders)) == 1


def test_help_and_version_need_no_environment(command):
    for words, text in (
        (["--version"], "tailrace 0."),
        (["--help"], "partitions"),
        (["read", "-h"], "--after-snapshot"),
    ):
        assert (
            text
            in subprocess.run([command, *words], env={}, capture_output=True, text=True, check=True).stdout
        )


def test_a_reader_that_leaves_early_is_no_failure(cli, large):
    with cli.start("read", large) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, b"")


def read_until(terminal, text):
    seen = b""
    while text not in seen:
        seen += os.read(terminal, 4096)
    return seen


@pytest.fixture
def terminal():
    ends = pty.openpty()
    yield ends
    for end in ends:
        os.close(end)


def test_a_terminal_gets_a_table_and_no_binary(cli, orders, terminal):
    with cli.start("read", orders, stdout=terminal[1]) as process:
        assert process.wait() == 0
    assert read_until(terminal[0], b"7.25").startswith(b"id  customer  total\r\n--  --------  -----\r\n")
    with cli.start("read", orders, "--format", "parquet", stdout=terminal[1]) as process:
        assert process.wait() == 2


def test_slow_work_shows_a_bar_and_an_interrupt_changes_nothing(cli, orders, terminal):
    with cli.start("insert", orders, "-", stdin=subprocess.PIPE, stderr=terminal[1]) as process:
        process.stdin.write(b"id\n4\n")
        process.stdin.flush()
        assert b"====" in read_until(terminal[0], b"inserting for 2 s")
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert cli.ids("read", orders) == [1, 2, 3]


@contextmanager
def catalog_server(reply=None):
    """Notes each token. It gives `reply` to every request, or else turns it down."""
    tokens = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            tokens.append(self.headers["Authorization"])
            self.send_response(200 if reply else 401)
            self.end_headers()
            self.wfile.write(json.dumps(reply or {}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", tokens
        finally:
            server.shutdown()


@pytest.fixture
def denying_server():
    with catalog_server() as server:
        yield server


def test_sync_sends_no_token_of_the_source_to_another_catalog(cli, orders, denying_server):
    target, target_tokens = denying_server
    file = max((cli.folder / orders).glob("metadata/*.metadata.json"))
    reply = {
        "defaults": {},
        "overrides": {},
        "metadata-location": str(file),
        "metadata": json.loads(file.read_text()),
    }
    cli.environment["TAILRACE_TOKEN"] = "source"
    with catalog_server(reply) as (source, source_tokens):
        call = (
            "sync",
            "db.a",
            "db.b",
            "--catalog",
            f"iceberg+http://{source}",
            "--target-catalog",
            f"iceberg+http://{target}",
        )
        cli.fails(1, "401", *call)
        cli.environment["TAILRACE_TARGET_TOKEN"] = "target"
        cli.fails(1, "401", *call)
    assert set(source_tokens) == {"Bearer source"}
    assert set(target_tokens) == {None, "Bearer target"}


@pytest.mark.parametrize("kind", ["iceberg", "paimon"])
def test_a_token_comes_from_the_environment_and_is_never_shown(cli, denying_server, kind):
    address, tokens = denying_server
    call = ("read", "db.t", "--catalog", f"{kind}+http://{address}", "--option", "warehouse=w")
    cli.environment["TAILRACE_TOKEN"] = "hush-1"
    said = cli.fails(1, "401", *call) + cli.fails(1, "401", *call, "--option", "token=hush-2")
    assert (tokens[0], tokens[-1]) == ("Bearer hush-1", "Bearer hush-2")
    for slip in (
        ("--opton", "token=hush"),
        ("--opton=token=hush",),
        ("--option", "tokn=hush"),
        ("--option", "hush"),
    ):
        said += cli.fails(2, "", *call, *slip)
    assert "hush" not in said


def test_the_demo(program):
    said = subprocess.run([program("tailrace_demo")], capture_output=True, text=True, check=True).stdout
    assert "2 updated, 3 copied" in said
    folded = said.split("latest value of each key:")[1].split("\n\n")[1].splitlines()[2:]
    assert sorted(line.split()[:3] for line in folded) == [
        ["1", "north", "shipped"],
        ["5", "north", "paid"],
        ["6", "east", "new"],
    ]


@pytest.mark.parametrize("page", ["docs/command.md", "docs/input-files.md", "docs/sync.md", "README.md"])
def test_the_examples_in_the_docs(cli, source_dir, page):
    """Runs each console block. What a block shows as output must be there, with … for any text."""
    blocks = re.findall(r"```console\n(.*?)```", (source_dir / page).read_text(), re.DOTALL)
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks), re.MULTILINE)
    assert steps
    script = "".join(f"{line} 2>&1; echo '<end>'\n" for line, _ in steps)
    environment = {**cli.environment, "PATH": f"{Path(cli.command).parent}:{os.environ['PATH']}"}
    run = subprocess.run(
        ["bash", "-c", script], cwd=cli.folder, env=environment, capture_output=True, text=True
    )
    for (line, shown), said in zip(steps, run.stdout.split("<end>\n")[:-1], strict=True):
        assert re.fullmatch(".*".join(map(re.escape, shown.split("…"))), said, re.DOTALL), f"{line}\n{said}"
