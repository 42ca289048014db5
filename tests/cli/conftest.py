"""Runs the command in a folder of its own."""

import json
import os
import subprocess

import pytest

ORDERS = "id,customer,total\n1,north,12.5\n2,south,40\n3,east,7.25\n"


class Cli:
    def __init__(self, command, folder):
        self.command = command
        self.folder = folder
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("TAILRACE_")
        }
        self.environment["TZ"] = "UTC"

    def start(self, *words, **more):
        settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **more}
        return subprocess.Popen(
            [self.command, *map(str, words)], cwd=self.folder, env=self.environment, **settings
        )

    def run(self, *words, feed=b"", status=0):
        with self.start(*words, stdin=subprocess.PIPE) as process:
            out, err = process.communicate(feed)
        assert process.returncode == status, err
        return subprocess.CompletedProcess(words, status, out, err.decode())

    def __call__(self, *words, **more):
        return self.run(*words, **more).stdout.decode()

    def rows(self, *words):
        return [json.loads(line) for line in self(*words).splitlines()]

    def ids(self, *words):
        return sorted(row["id"] for row in self.rows(*words))

    def fails(self, status, cause, *words):
        """The call exits with `status`, and one line that holds `cause`."""
        message = self.run(*words, status=status).stderr
        assert message.startswith("tailrace: ")
        assert message.count("\n") == 1
        assert cause in message
        return message

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return name


@pytest.fixture
def cli(command, tmp_path):
    return Cli(command, tmp_path)


@pytest.fixture
def orders(cli):
    """The path of a table with the key id and three rows."""
    cli("create", "orders", "--like", cli.file("orders.csv", ORDERS), "--key", "id")
    cli("insert", "orders", "orders.csv")
    return "orders"


@pytest.fixture
def large(cli):
    """A table whose text overflows any pipe."""
    cli.file("large.csv", "id,text\n" + "".join(f"{row},{'x' * 40}\n" for row in range(100_000)))
    cli("create", "large", "--like", "large.csv")
    cli("insert", "large", "large.csv")
    return "large"
