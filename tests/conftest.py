"""Fixtures for every pytest file."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def source_dir():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared_dir(source_dir):
    """Public test files, which lie beside the checkout."""
    folder = source_dir.parent / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture(scope="session")
def build_dir():
    return Path(os.environ["TAILRACE_BUILD"])


@pytest.fixture(scope="session")
def program(build_dir):
    """Gives the path of a built program by its name."""

    def find(name):
        path = build_dir / "bin" / name
        assert path.exists(), f"{path} is not built"
        return str(path)

    return find


@pytest.fixture(scope="session")
def command(program):
    """The path of the tailrace command."""
    return program("tailrace")
