from types import SimpleNamespace

import pyarrow as pa
import pytest

import tailrace
from support.history import mark

SESSION_ZONE = "Asia/Kathmandu"


@pytest.fixture(scope="session")
def lake(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('lake')}/catalog.db"


@pytest.fixture(scope="session")
def cluster(spark_cluster, lake, fluss_server, paimon_server):
    """Two executors, the three backends, and a session zone that is set after registering."""
    catalogs = {"lake": lake, "river": fluss_server.uri, "files": paimon_server.uri}
    tailrace.spark.register(
        spark_cluster, catalogs, {"files": {"token": paimon_server.environment["TAILRACE_TOKEN"]}}
    )
    spark_cluster.conf.set("spark.sql.session.timeZone", SESSION_ZONE)
    return spark_cluster


@pytest.fixture(scope="session")
def make_table(lake, fluss_server):
    """Makes a table of `id`, `day` and `status`, with three commits and the times around them."""

    def make(backend, name, keyed=False, partitioned=False):
        name, key, by = f"spark.{name}", ["id", "day"] * keyed, ["day"] * partitioned
        if backend == "river":
            fluss_server.create(
                name, {"id": "BIGINT", "day": "STRING", "status": "STRING"}, key, by, buckets=2
            )
            for day in ("even", "odd") * partitioned:
                fluss_server.add_partition(name, day=day)
            table = tailrace.open(name, fluss_server.uri)
        else:
            schema = pa.schema([("id", pa.int64()), ("day", pa.string()), ("status", pa.string())])
            table = tailrace.create(name, schema, lake, key=key, partition_by=by)

        def write(ids, status):
            rows = [{"id": id, "day": ("even", "odd")[id % 2], "status": status} for id in ids]
            if backend == "river":
                fluss_server.write(name, rows)
            else:
                (table.merge if keyed else table.insert)(pa.Table.from_pylist(rows))
            return mark()

        times = [
            mark(),
            write(range(20), "placed"),
            write(range(10, 30), "paid"),
            write(range(15, 25), "shipped"),
        ]
        return SimpleNamespace(name=f"{backend}.{name}", table=table, write=write, times=times)

    return make


@pytest.fixture(
    scope="session",
    params=[("river", k, p) for k in (False, True) for p in (False, True)]
    + [("lake", False, True), ("lake", True, False)],
    ids=lambda p: f"{p[0]}-{'key' if p[1] else 'log'}{'-partitioned' * p[2]}",
)
def each_table(request, make_table):
    backend, keyed, partitioned = request.param
    return make_table(backend, f"t{keyed:d}{partitioned:d}", keyed, partitioned)


@pytest.fixture(scope="session")
def orders(make_table):
    """An Iceberg table of appends, which no test changes."""
    return make_table("lake", "orders")
