import os
import shutil

import pytest


@pytest.fixture(scope="session")
def old_compiler():
    """Debian 12's g++, with its range-v3 and fmt: the oldest set that the core supports."""
    compiler = shutil.which("g++-12")
    if not (compiler and os.path.exists("/usr/include/range/v3") and os.path.exists("/usr/include/fmt")):
        assert not os.environ.get("CI"), "CI must install these"
        pytest.skip("needs g++-12, librange-v3-dev and libfmt-dev")
    return compiler
