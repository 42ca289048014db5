"""Folders that are costly to fill, kept between runs."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path


def cache_root() -> Path:
    return Path(os.environ["TAILRACE_CACHE"])


def cached_folder(name: str, recipe: str, fill: Callable[[Path], object]) -> Path:
    """The folder that `fill` made for this recipe. Of several processes that ask at once, one fills it."""
    folder = cache_root() / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:10]}"
    complete = Path(f"{folder}.complete")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (complete.exists() and folder.exists()):
            complete.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            complete.touch()
    return folder
