"""A job through each of tailrace's interfaces."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, cast

import pyarrow as pa
from job import CHEAP, Contender, Digest, Job, Outcome, digest, timed

import tailrace
from runner import program

READS = ("read", "stream")


def load(file: str) -> pa.Table:
    with pa.OSFile(file) as source:
        return pa.ipc.open_file(source).read_all()


def consume(file: Path) -> Digest:
    with pa.memory_map(str(file)) as source:
        found = digest(pa.ipc.open_stream(source).read_all())
    file.unlink()
    return found


@contextmanager
def headers(scratch: Path) -> Iterator[Contender]:
    saved = scratch / "headers.arrow"
    pipe = subprocess.PIPE
    with subprocess.Popen([program("bench_wide")], stdin=pipe, stdout=pipe, text=True) as process:

        def run(job: Job, checked: bool) -> Outcome:
            assert process.stdin and process.stdout
            request = asdict(job) | {"after": job.after} | ({"checked": str(saved)} if checked else {})
            print(json.dumps(request), file=process.stdin, flush=True)
            return float(process.stdout.readline()), consume(saved) if checked else None

        yield run


def python(job: Job, checked: bool) -> Outcome:
    given = load(job.input) if job.input else None

    def read() -> pa.Table:
        rows = tailrace.open(job.source).read(
            after_snapshot=job.after,
            reading=cast(Any, job.reading),
            key=job.key or None,
            columns=job.columns or None,
        )
        return pa.table(rows)

    def stream() -> pa.Table:
        tables = []
        with tailrace.open(job.source).stream(job.output, available_now=True) as batches:
            for batch in batches:
                tables.append(pa.table(batch))
                batch.acknowledge()
        return pa.concat_tables(tables)

    target = partial(tailrace.open, job.target, job.catalog)
    verbs = {
        "read": read,
        "stream": stream,
        "insert": lambda: target().insert(cast(Any, given)),
        "merge": lambda: target().merge(cast(Any, given), job.key),
        "update": lambda: target().update({"status": "void"}, CHEAP),
        "delete": lambda: target().delete(CHEAP),
        "compact": lambda: target().compact(),
        "sync": lambda: tailrace.open(job.source).sync(
            job.target, job.catalog, key=job.key or None, available_now=True
        ),
    }
    return timed(verbs[job.verb], checked)


def command_words(job: Job) -> list[str]:
    key = [f"--key={','.join(job.key)}"] if job.key else []
    read = ["read", job.source, f"--as={job.reading}", *key]
    read += [f"--after-snapshot={job.after}"] if job.snapshots else []
    read += [f"--columns={','.join(job.columns)}"] if job.columns else []
    write = [job.verb, job.target, f"--catalog={job.catalog}"]
    return {
        "read": [*read, "--format=arrow"],
        "export": [*read, "-o", job.output],
        "stream": ["stream", job.source, f"--checkpoint={job.output}", "--available-now", "--format=arrow"],
        "insert": [*write, job.input],
        "merge": [*write, job.input, *key],
        "update": [*write, "--set=status=void", f"--where={CHEAP}"],
        "delete": [*write, f"--where={CHEAP}"],
        "compact": write,
        "sync": ["sync", job.source, job.target, f"--target-catalog={job.catalog}", "--available-now", *key],
    }[job.verb]


def command(scratch: Path, job: Job, checked: bool) -> Outcome:
    """A run whose rows are checked writes them to a file, so another one is timed."""
    run = partial(subprocess.run, [program("tailrace"), *command_words(job), "--quiet"], check=True)
    found = None
    if checked:
        saved = scratch / "command.arrow"
        with saved.open("wb") as rows:
            run(stdout=rows)
        found = consume(saved)
        if job.verb == "stream":
            shutil.rmtree(job.output)
    return timed(lambda: run(stdout=subprocess.DEVNULL), False)[0], found
