"""The Spark data source `tailrace`, and the table function `incremental_between_timestamp`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql.utils import is_remote

from .._arguments import Options, settings
from ..errors import UnsupportedError, UsageError
from .function import register_function
from .query import Registration
from .session import serve_settings
from .source import CalledSource, Source

__all__ = ["register"]


def register(
    spark: SparkSession,
    catalogs: Mapping[str, str] | None = None,
    options: Mapping[str, Options] | None = None,
) -> None:
    """Adds the data source and the table function to a session, replacing those of an earlier call.

    `catalogs` maps names to URIs, and the first is the default. `options` maps the same names to catalog and
    storage settings; under the name "" stand those of tables that are given by path.
    """
    if is_remote():
        raise UnsupportedError("Spark Connect is not supported; use a classic session")
    catalogs = dict(catalogs or {})
    if unknown := (options or {}).keys() - catalogs.keys() - {""}:
        raise UsageError(
            f"options maps catalog names to their settings, and there is no catalog {min(unknown)!r}"
        )
    per_catalog = {name: settings(values) for name, values in (options or {}).items()}
    registration = Registration(catalogs, per_catalog, serve_settings(spark))
    with _made_active(spark):
        for base in (Source, CalledSource):
            # Spark pickles a class that it cannot import by value, and so with the registration.
            source = type(f"Registered{base.__name__}", (base,), {"registration": registration})
            spark.dataSource.register(source)
    register_function(spark)


@contextmanager
def _made_active(spark: Any) -> Iterator[None]:
    """Spark looks for a clash of names in the thread's active session, whichever session is registering."""
    sessions = spark._jvm.SparkSession
    before = sessions.getActiveSession()
    sessions.setActiveSession(spark._jsparkSession)
    try:
        yield
    finally:
        sessions.setActiveSession(before.get() if before.isDefined() else None)
