"""The real servers and Spark. Each starts when a test first asks for it, and serves the whole run."""

import importlib

import pytest


def peer(module):
    with importlib.import_module(f"peers.{module}").serve() as server:
        yield server


@pytest.fixture(scope="session")
def iceberg_rest():
    yield from peer("iceberg")


@pytest.fixture(scope="session")
def fluss_server():
    yield from peer("fluss")


@pytest.fixture(scope="session")
def paimon_server():
    yield from peer("paimon")


@pytest.fixture(scope="session")
def s3():
    yield from peer("s3")


@pytest.fixture(scope="session")
def spark():
    from peers.spark import session

    with session() as local:
        yield local


@pytest.fixture(scope="session")
def spark_cluster():
    """Spark with two executor processes. It takes over the JVM of `spark`, so its tests run last."""
    from pyspark.sql import SparkSession

    from peers.spark import TWO_EXECUTORS, session

    if local := SparkSession.getActiveSession():
        local.stop()
    with session(TWO_EXECUTORS) as cluster:
        yield cluster


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: "spark_cluster" in item.fixturenames)
