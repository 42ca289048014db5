"""Installing into a new environment, as docs/python.md says."""

import os
import shutil
import subprocess

import pytest

from support.commands import publish_checkout, run

USE = """
import importlib.resources, sys, pyarrow, tailrace
assert tailrace.__file__.startswith(sys.prefix)
assert all((importlib.resources.files(tailrace) / name).is_file() for name in ("py.typed", "_native.pyi", "spark/source.py"))
rows = pyarrow.table({"id": [1, 1], "status": ["placed", "paid"]})
table = tailrace.create("orders", rows)
table.insert(rows)
print(pyarrow.table(table.read("-1h", key="id")).to_pylist())
"""
USED = "[{'id': 1, 'status': 'paid'}]\n"


@pytest.fixture(scope="module")
def inside(source_dir, tmp_path_factory):
    """Runs a command in a new environment, with nothing of this one's."""
    tool = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    prefix = tmp_path_factory.mktemp("conda") / "tailrace"
    clean = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "CONDA_PREFIX")}
    clean["PATH"] = os.defpath
    run(
        tool,
        "env",
        "create",
        "--yes",
        "--file",
        source_dir / "environment.yml",
        "--prefix",
        prefix,
        env=clean,
    )
    yield lambda *command, cwd: run(tool, "run", "--prefix", prefix, *command, cwd=cwd, env=clean)
    shutil.rmtree(prefix)


@pytest.fixture(scope="module")
def wheel(source_dir, build_dir, tmp_path_factory):
    """Built with the flags of `./dev`, and as deep below the checkout, so that ccache has most of it."""
    folder = tmp_path_factory.mktemp("wheel")
    prefix = os.environ["CONDA_PREFIX"]
    [optimize] = [
        line.split("=")[1]
        for line in (build_dir / "CMakeCache.txt").read_text().splitlines()
        if line.startswith("TAILRACE_OPTIMIZE:")
    ]
    defines = {
        "CMAKE_CXX_COMPILER": f"{prefix}/bin/clang++",
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CMAKE_PREFIX_PATH": prefix,
        "TAILRACE_WARNINGS": "ON",
        "TAILRACE_OPTIMIZE": optimize,
    }
    settings = [f"-Ccmake.define.{name}={value}" for name, value in defines.items()]
    settings += ["-Ccmake.build-type=", f"-Cbuild-dir={source_dir / 'build-wheel'}"]
    run("pip", "wheel", "--no-build-isolation", "--wheel-dir", folder, *settings, source_dir / "python")
    [built] = folder.glob("tailrace-*.whl")
    return built


def test_a_wheel(inside, wheel, tmp_path):
    inside("pip", "install", "--force-reinstall", wheel, cwd=tmp_path)
    assert inside("python", "-c", USE, cwd=tmp_path) == USED


@pytest.mark.parametrize("imports", ["import pyarrow, tailrace", "import tailrace, pyarrow"])
def test_beside_pips_pyarrow(imports):
    from peers.cache import cached_folder

    install = ["pip", "install", "--only-binary=:all:", "--no-deps", "pyarrow==25.*", "--target"]
    folder = cached_folder("pip-pyarrow", str(install), lambda target: run(*install, target))
    done = subprocess.run(["python", "-c", imports], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 1
    assert "pip uninstall pyarrow" in done.stderr.splitlines()[-1]


def test_pip_install_from_a_git_url(inside, source_dir, tmp_path):
    """With the environment's own compiler, g++. Unoptimised, it takes a third of the time."""
    url = publish_checkout(source_dir, tmp_path / "repository")
    quick = ["-Ccmake.build-type=", "-Ccmake.define.TAILRACE_OPTIMIZE=-O0"]
    inside("pip", "install", "--force-reinstall", *quick, f"git+{url}#subdirectory=python", cwd=tmp_path)
    assert inside("python", "-c", USE, cwd=tmp_path) == USED
