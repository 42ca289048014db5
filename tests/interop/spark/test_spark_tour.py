"""The examples of docs/spark.md."""

import pyarrow as pa

import tailrace


def test_the_tour(spark_cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spark = spark_cluster.newSession()
    uri, checkpoint = "sqlite:///catalog.db", str(tmp_path / "checkpoint")
    rows = pa.table({"id": [1, 1, 2], "status": ["placed", "paid", "placed"]})
    tailrace.create("shop.orders", rows, uri).insert(rows)

    tailrace.spark.register(spark, catalogs={"lake": uri})
    latest = (
        spark.read.format("tailrace")
        .option("scan.incremental.start.timestamp", "-1h")
        .option("key", "id")
        .load("shop.orders")
    )
    assert latest.count() == 2

    spark.sql("""
        CREATE TEMPORARY VIEW recent USING tailrace
        OPTIONS (table 'lake.shop.orders', 'scan.incremental.start.timestamp' '-1h', key 'id')
    """)
    assert spark.table("recent").count() == 2

    last_hour = spark.sql("""
        SELECT * FROM incremental_between_timestamp('lake.shop.orders', current_timestamp() - INTERVAL 1 HOUR)
    """)
    assert last_hour.count() == 3

    stream = (
        spark.readStream.format("tailrace")
        .option("streaming-starting-offset", "earliest")
        .load("shop.orders")
    )
    query = (
        stream.writeStream.option("checkpointLocation", checkpoint).format("memory").queryName("seen").start()
    )
    query.processAllAvailable()
    query.stop()
    assert spark.table("seen").count() == 3
