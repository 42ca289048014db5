"""Calls that must not compile, and whose first error says why."""

import subprocess

import pytest

PRELUDE = """
#include "tailrace/scan/scan.hpp"
#include "tailrace/stream/stream.hpp"
#include "tailrace/stream/sync.hpp"
#include "tailrace/views/latest_by.hpp"
#include "tailrace/views/within.hpp"
using namespace tailrace;
struct file {
  commit_info info() const;
  std::vector<file> parts() const;
  std::int64_t row_count() const;
  std::vector<change<int>> changes() const;
};
struct folder {
  table_info info() const;
  std::vector<shard_offset> heads() const;
  file state(std::string const&, offset) const;
};
std::vector<int> numbers;
"""

REJECTED = {
    "scan(folder{}).since(0)": "has no history, so it cannot be read by window",
    "stream(folder{}, memory_checkpoint{})": "has no history, so it cannot be streamed",
    "tailrace::sync(folder{}, numbers)": "has no history, so it cannot be synced",
    'scan(folder{}).columns({"a"})': "has no columns to choose",
    "(numbers | views::within(window(0, 1))).begin()": "no member `time`",
    "numbers | views::net_by(std::identity{})": "needs a range of tailrace::change",
}


def errors_of(source_dir, statement):
    done = subprocess.run(
        ["clang++", "-std=c++20", "-fsyntax-only", f"-I{source_dir}/include", "-xc++", "-"],
        input=f"{PRELUDE}\nvoid call() {{ {statement}; }}",
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode != 0) == (" error: " in done.stderr)
    return done.stderr


def test_the_prelude_compiles(source_dir):
    assert " error: " not in errors_of(source_dir, "scan(folder{}).rows(); constexpr window good(0, 1)")


@pytest.mark.parametrize("call", REJECTED)
def test_the_first_error_names_what_is_lacking(source_dir, call):
    first = next(line for line in errors_of(source_dir, call).splitlines() if " error: " in line)
    assert REJECTED[call] in first


def test_a_bad_constant_window_does_not_compile(source_dir):
    errors = errors_of(
        source_dir, 'constexpr window late(5, 3); constexpr window odd("2026-02-30Z", "2027-01-01Z")'
    )
    assert "start_must_be_before_end" in errors
    assert "does not exist" in errors
