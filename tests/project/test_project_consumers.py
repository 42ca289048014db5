"""The library in a project outside the checkout."""

import os
import shutil
import subprocess

import pytest

from support.commands import publish_checkout, run

ENVIRONMENT = os.environ["CONDA_PREFIX"]
FOLDED = ["1=11", "2=20"]


@pytest.fixture
def consumer(source_dir, tmp_path):
    return shutil.copytree(source_dir / "tests/project/consumer", tmp_path / "consumer")


@pytest.fixture(scope="module")
def unpacked(source_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run(
        *configure(source_dir, folder / "build"),
        f"-DCMAKE_PREFIX_PATH={ENVIRONMENT}",
        "-DTAILRACE_DEVELOP=OFF",
    )
    run("cpack", cwd=folder / "build")
    [archive] = (folder / "build").glob("tailrace-*.tar.gz")
    shutil.unpack_archive(archive, folder, filter="data")
    shutil.rmtree(folder / "build")
    [prefix] = folder.glob("tailrace-*")
    return prefix


def configure(source, build, compiler=f"{ENVIRONMENT}/bin/clang++"):
    return ["cmake", "-S", source, "-B", build, "-G", "Ninja", f"-DCMAKE_CXX_COMPILER={compiler}"]


def output_of(consumer, *flags, **keywords):
    run(*configure(consumer, consumer / "build", **keywords), *flags)
    run("cmake", "--build", consumer / "build")
    return sorted(run(consumer / "build/app", cwd=consumer).splitlines())


def test_find_package_needs_only_range_v3_and_fmt_for_the_core(consumer, unpacked, old_compiler):
    flags = [f"-DCMAKE_PREFIX_PATH={unpacked};/usr", f"-DCMAKE_IGNORE_PREFIX_PATH={ENVIRONMENT}"]
    assert output_of(consumer, *flags, compiler=old_compiler) == FOLDED
    assert "Arrow" not in (consumer / "build/CMakeCache.txt").read_text()


def test_find_package_with_the_backends(consumer, unpacked):
    flags = [f"-DCMAKE_PREFIX_PATH={unpacked};{ENVIRONMENT}", "-DWITH_BACKENDS=ON"]
    assert output_of(consumer, *flags) == ["not found"]


def test_the_package_names_no_path_of_the_machine_that_made_it(unpacked, source_dir):
    for file in unpacked.rglob("*.cmake"):
        assert ENVIRONMENT not in file.read_text()
        assert str(source_dir) not in file.read_text()


def test_an_unknown_component_is_named(consumer, unpacked):
    lists = consumer / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("0.1 REQUIRED)", "0.1 REQUIRED COMPONENTS hudi)"))
    command = [*configure(consumer, consumer / "build"), f"-DCMAKE_PREFIX_PATH={unpacked};{ENVIRONMENT}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert "no component 'hudi'" in done.stderr


def test_fetch_content(consumer, source_dir, tmp_path):
    url = publish_checkout(source_dir, tmp_path / "repository")
    assert output_of(consumer, f"-DTAILRACE_GIT_URL={url}", f"-DCMAKE_PREFIX_PATH={ENVIRONMENT}") == FOLDED
    cache = (consumer / "build/CMakeCache.txt").read_text()
    assert "Arrow" not in cache
    assert "doctest" not in cache


def test_a_bare_include_path(consumer, source_dir, old_compiler):
    run(
        old_compiler,
        "-std=c++20",
        "-I",
        source_dir / "include",
        "core.cpp",
        "-lfmt",
        "-o",
        "app",
        cwd=consumer,
    )
    assert sorted(run(consumer / "app").splitlines()) == FOLDED
