"""Spark with Iceberg's connector."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

from .iceberg import SQLITE_JDBC, VERSION
from .java import QUICK_START, class_path
from .server import HOST

TWO_EXECUTORS = "local-cluster[2,1,1024]"


@contextmanager
def session(
    master: str = "local[2]", settings: Mapping[str, str] | None = None, timed: bool = False
) -> Iterator[SparkSession]:
    """A session in UTC. A process has one at a time, and all share the first one's JVM.

    The JVM is set to start quickly, unless the session is to be `timed`.
    """
    jars = class_path(alone=[f"org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:{VERSION}", SQLITE_JDBC])
    os.environ.update(
        SPARK_HOME=str(Path(pyspark.__file__).parent),
        SPARK_LOCAL_IP=HOST,
        SPARK_SCALA_VERSION="2.13",
        PYSPARK_PYTHON=sys.executable,
    )
    flags = "" if timed else " ".join(QUICK_START)
    with tempfile.TemporaryDirectory(prefix="tailrace-spark-") as folder:
        defaults = {
            "spark.driver.host": HOST,
            "spark.driver.bindAddress": HOST,
            "spark.driver.memory": "6g" if timed else "2g",
            "spark.driver.extraClassPath": jars,
            "spark.driver.extraJavaOptions": flags,
            "spark.executor.extraClassPath": jars,
            "spark.executor.extraJavaOptions": flags,
            "spark.executorEnv.PYTHONPATH": os.environ["PYTHONPATH"],
            "spark.log.level": "ERROR",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.warehouse.dir": folder,
        }
        if not timed:
            defaults |= {"spark.sql.adaptive.enabled": "false", "spark.sql.codegen.wholeStage": "false"}
        spark = SparkSession.builder.master(master).config(map={**defaults, **(settings or {})}).getOrCreate()
        try:
            yield spark
        finally:
            spark.stop()


def add_catalog(spark: SparkSession, name: str, properties: Mapping[str, str]) -> None:
    """Adds an Iceberg catalog that caches no table, so it sees others' commits. A name serves only once."""
    spark.conf.set(f"spark.sql.catalog.{name}", "org.apache.iceberg.spark.SparkCatalog")
    for key, value in {"cache-enabled": "false", **properties}.items():
        spark.conf.set(f"spark.sql.catalog.{name}.{key}", value)


def add_folder_catalog(spark: SparkSession, name: str, warehouse: Path) -> None:
    """The table `name.db.t` is then the folder `warehouse/db/t`."""
    add_catalog(spark, name, {"type": "hadoop", "warehouse": str(warehouse)})


def add_sqlite_catalog(spark: SparkSession, name: str, file: Path) -> None:
    """Opens or makes the catalog called `name` in a SQLite file. New tables go beside the file."""
    properties = {"type": "jdbc", "uri": f"jdbc:sqlite:{file}", "warehouse": file.parent.as_uri()}
    add_catalog(spark, name, properties | {"clients": "1", "jdbc.schema-version": "V1"})
