"""A job through each peer. Where a peer has a choice of ways, it has a function for each."""

import os
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl
from interfaces import load
from job import CHEAP, Job, Outcome, digest, timed
from pyiceberg.catalog import Catalog
from pyiceberg.table import StaticTable

from peers.s3 import S3


def steps(job: Job) -> list[tuple[int, int]]:
    """The pairs of states whose differences are the changes."""
    return [(job.snapshots[0], job.snapshots[-1])] if job.reading == "net" else list(pairwise(job.snapshots))


class Polars:
    def __init__(self, catalog: Catalog, options: dict[str, str]) -> None:
        self.catalog = catalog
        self.options = options or None
        os.environ["POLARS_ICEBERG_METADATA_FILE_CACHE_MB"] = "0"

    def scan(self, location: str, **window: Any) -> pl.LazyFrame:
        return pl.scan_iceberg(location, storage_options=self.options, **window)

    def changes(self, job: Job) -> pl.LazyFrame:
        ids = sorted({each for step in steps(job) for each in step})
        scans = [self.scan(job.source, snapshot_id=each) for each in ids]
        states = dict(zip(ids, pl.collect_all(scans), strict=True))
        return pl.concat(
            states[one].lazy().join(states[other].lazy(), "seq", "anti").with_columns(added=added)
            for old, new in steps(job)
            for one, other, added in ((old, new, False), (new, old, True))
        )

    def rows(self, job: Job, by_groups: bool) -> pl.LazyFrame:
        if job.reading != "rows":
            return self.changes(job)
        rows = self.scan(job.source, from_snapshot_id_exclusive=job.after)
        if job.key and by_groups:
            # Files come in no promised order, so the last row is the one with the highest `seq`.
            return rows.join(rows.group_by(job.key).agg(pl.max("seq")).select("seq"), "seq", "semi")
        if job.key:
            return rows.filter(pl.col("seq") == pl.max("seq").over(job.key))
        return rows.select(job.columns) if job.columns else rows

    def export(self, job: Job) -> None:
        rows = self.scan(job.source)
        if job.output.endswith(".jsonl"):
            return rows.sink_ndjson(job.output)
        nested = (name for name, kind in rows.collect_schema().items() if kind.is_nested())
        texts = [
            pl.struct(v=name).struct.json_encode().str.slice(len('{"v":')).str.strip_suffix("}").alias(name)
            for name in nested
        ]
        return rows.with_columns(texts).sink_csv(job.output)

    def __call__(self, job: Job, checked: bool, by_groups: bool = False) -> Outcome:
        if job.verb in ("read", "stream"):
            return timed(lambda: self.rows(job, by_groups).collect(), checked)
        if job.verb == "export":
            return timed(lambda: self.export(job), False)
        given = pl.DataFrame(load(job.input)).lazy() if job.input else None

        def write() -> None:
            rows = self.scan(job.source) if given is None else given
            rows.sink_iceberg(
                self.catalog.load_table(job.target), mode="append", storage_options=self.options
            )

        return timed(write, False)


class DuckDB:
    def __init__(self, run: Callable[..., tuple[float, Any]]) -> None:
        self.run = run
        self.loaded = ""
        run("SET enable_external_file_cache = false")

    def use_catalog(self, url: str) -> None:
        self.run(f"ATTACH '' AS lake (TYPE iceberg, ENDPOINT '{url}', AUTHORIZATION_TYPE 'none')")

    def use_store(self, store: S3) -> None:
        self.run(
            f"""CREATE SECRET (TYPE s3, KEY_ID '{store.access_key}', SECRET '{store.secret_key}', USE_SSL false,
            REGION '{store.region}', ENDPOINT '{store.endpoint.removeprefix("http://")}', URL_STYLE 'path')"""
        )

    @staticmethod
    def query(job: Job) -> str:
        table = f"iceberg_scan('{job.source}')"
        if job.reading != "rows":
            states = ", ".join(
                f"s{each} AS (FROM iceberg_scan('{job.source}', snapshot_from_id={each}))"
                for each in {each for step in steps(job) for each in step}
            )
            changes = " UNION ALL ".join(
                f"SELECT *, {added} added FROM s{one} ANTI JOIN s{other} USING (seq)"
                for old, new in steps(job)
                for one, other, added in ((old, new, False), (new, old, True))
            )
            # Fetching this union as Arrow never ends.
            return f"CREATE OR REPLACE TABLE changes AS WITH {states} {changes}; FROM changes"
        if job.key:
            return f"FROM {table} WHERE seq IN (SELECT max(seq) FROM {table} GROUP BY {', '.join(job.key)})"
        return f"SELECT {', '.join(job.columns) or '*'} FROM {table}"

    def statement(self, job: Job) -> str:
        source, target = f"iceberg_scan('{job.source}')", f"lake.{job.target}"
        if job.input and job.input != self.loaded:
            self.run(f"CREATE OR REPLACE TABLE given AS FROM '{Path(job.input).with_suffix('.parquet')}'")
            self.loaded = job.input
        if job.verb == "export":
            columns = self.run(f"DESCRIBE FROM {source}")[1].to_pylist()
            as_json = job.output.endswith(".csv")
            shown = ", ".join(
                f"to_json({name}) {name}" if as_json and kind[-1] in ")]" else name
                for name, kind in ((each["column_name"], each["column_type"]) for each in columns)
            )
            return f"COPY (SELECT {shown} FROM {source}) TO '{job.output}'"
        if job.verb == "sync" and job.key:
            source = f"(FROM {source} WHERE seq > (SELECT max(seq) FROM {target}))"
        rows = "given" if job.input else source
        if job.key:
            clauses = "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"
            return f"MERGE INTO {target} USING {rows} s USING ({', '.join(job.key)}) {clauses}"
        return {
            "update": f"UPDATE {target} SET status = 'void' WHERE {CHEAP}",
            "delete": f"DELETE FROM {target} WHERE {CHEAP}",
        }.get(job.verb, f"INSERT INTO {target} FROM {rows}")

    def __call__(self, job: Job, checked: bool) -> Outcome:
        sql = self.query(job) if job.verb in ("read", "stream") else self.statement(job)
        seconds, found = self.run(sql, digest if checked else len)
        return seconds, found if checked else None


class PyIceberg:
    def __init__(self, catalog: Catalog, options: dict[str, str]) -> None:
        self.catalog = catalog
        self.options = options

    def __call__(self, job: Job, checked: bool) -> Outcome:
        given = load(job.input) if job.input else None

        def scan() -> Any:
            table = StaticTable.from_metadata(job.source, self.options)
            return table.scan(selected_fields=job.columns or ("*",)).to_arrow()

        def write() -> None:
            table = self.catalog.load_table(job.target)
            if job.verb == "delete":
                table.delete(CHEAP)
            elif job.verb == "merge":
                table.upsert(given, list(job.key))
            else:
                table.append(scan() if given is None else given)

        return timed(scan if job.verb == "read" else write, checked)
