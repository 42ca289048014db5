"""Random row operations, each as a call of ours, as SQL, and as its effect on a list of rows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

import tailrace

SCHEMA = pa.schema({"id": pa.int64(), "status": pa.string(), "amount": pa.int64()})
MODES = ("copy-on-write", "merge-on-read")
MERGE_KEY = "spark.merge-into.num-target-rows-"
MERGE_CASES = (
    "matched-updated",
    "matched-deleted",
    "not-matched-by-source-updated",
    "not-matched-by-source-deleted",
)


@dataclass
class Operation:
    call: Callable
    sql: str
    after: list
    counts: dict
    source: list = field(default_factory=list)

    @property
    def changes_rows(self):
        return any(self.counts.values())


def to_arrow(rows):
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)


def bag(table):
    return Counter(zip(*(table[name].to_pylist() for name in SCHEMA.names), strict=True))


def some_rows(random, ids):
    return [(key, random.choice(["a", "b", "c", None]), random.choice([0, 1, 2, None])) for key in ids]


def some_ids(random):
    low = random.randrange(40)
    high = low + random.randrange(1, 12)
    return (
        range(low, high),
        (pc.field("id") >= low) & (pc.field("id") < high),
        f"t.id >= {low} AND t.id < {high}",
    )


def insert(random, rows):
    added = some_rows(random, random.choices(range(40), k=20))
    counts = {"spark.insert.num-inserted-rows": len(added)}
    return Operation(
        lambda table, **how: table.insert(to_arrow(added)),
        "INSERT INTO {} SELECT * FROM source",
        rows + added,
        counts,
        added,
    )


def update(random, rows):
    ids, test, sql = some_ids(random)
    after = [
        (key, "b", amount and amount * 2) if key in ids else (key, status, amount)
        for key, status, amount in rows
    ]
    return Operation(
        lambda table, **how: table.update({"status": "b", "amount": pc.field("amount") * 2}, test, **how),
        f"UPDATE {{}} t SET status = 'b', amount = amount * 2 WHERE {sql}",
        after,
        {"spark.update.num-updated-rows": sum(row[0] in ids for row in rows)},
    )


def delete(random, rows):
    ids, test, sql = some_ids(random)
    after = [row for row in rows if row[0] not in ids or row[1] in ("a", None)]
    return Operation(
        lambda table, **how: table.delete(test & (pc.field("status") != "a"), **how),
        f"DELETE FROM {{}} t WHERE {sql} AND status <> 'a'",
        after,
        {"spark.delete.num-deleted-rows": len(rows) - len(after)},
    )


def merge(random, rows):
    source = {row[0]: row for row in some_rows(random, random.sample(range(45), 15))}
    dropped, drop_test, drop_sql = some_ids(random)
    marked, mark_test, mark_sql = some_ids(random)
    after, counts = [], Counter(dict.fromkeys(MERGE_CASES, 0))
    for key, status, amount in rows:
        given = source.get(key)
        if given and given[1] == "c":
            counts["matched-deleted"] += 1
        elif given:
            counts["matched-updated"] += 1
            after.append((key, status, amount + given[2]) if amount is not None and given[2] == 1 else given)
        elif key in dropped:
            counts["not-matched-by-source-deleted"] += 1
        else:
            counts["not-matched-by-source-updated"] += key in marked
            after.append((key, "z" if key in marked else status, amount))
    fresh = [
        row for key, row in source.items() if row[1] in ("a", "b") and all(key != old[0] for old in rows)
    ]
    for action in ("updated", "deleted"):
        counts[action] = counts[f"matched-{action}"] + counts[f"not-matched-by-source-{action}"]
    counts["inserted"] = len(fresh)
    given, old = pc.field("source", "amount"), pc.field("target", "amount")
    clauses = [
        tailrace.when_matched(pc.field("source", "status") == "c").delete(),
        tailrace.when_matched((given == 1) & old.is_valid()).update({"amount": old + given}),
        tailrace.when_matched().update(),
        tailrace.when_not_matched(pc.field("source", "status") != "c").insert(),
        tailrace.when_not_matched_by_source(drop_test).delete(),
        tailrace.when_not_matched_by_source(mark_test).update({"status": "z"}),
    ]
    sql = f"""MERGE INTO {{}} t USING source s ON t.id = s.id
        WHEN MATCHED AND s.status = 'c' THEN DELETE
        WHEN MATCHED AND s.amount = 1 AND t.amount IS NOT NULL THEN UPDATE SET amount = t.amount + s.amount
        WHEN MATCHED THEN UPDATE SET *
        WHEN NOT MATCHED AND s.status <> 'c' THEN INSERT *
        WHEN NOT MATCHED BY SOURCE AND {drop_sql} THEN DELETE
        WHEN NOT MATCHED BY SOURCE AND {mark_sql} THEN UPDATE SET status = 'z'"""
    return Operation(
        lambda table, **how: table.merge(to_arrow(source.values()), "id", clauses, **how),
        sql,
        after + fresh,
        {MERGE_KEY + name: count for name, count in counts.items()},
        list(source.values()),
    )


def any_operation(random, rows):
    return random.choice([insert, update, delete, merge] if len(rows) > 10 else [insert])(random, rows)
