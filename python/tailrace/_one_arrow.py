"""Refuses to load beside pip's pyarrow, whose own copy of Arrow has the same library names as the one we link.

It looks at the pyarrow that an import would find, so the order of the imports makes no difference.
"""

import importlib.util
from pathlib import Path

_found = importlib.util.find_spec("pyarrow")
if _found and _found.origin and any(Path(_found.origin).parent.glob("libarrow.*")):
    raise ImportError(
        f"tailrace cannot share a process with pip's pyarrow, in {Path(_found.origin).parent}, which has its own "
        "copy of Arrow. Run `pip uninstall pyarrow`, and install pyarrow from conda-forge."
    )
