"""Running other programs from tests."""

import shutil
import subprocess


def run(*command, **keywords):
    """Returns the standard output. A failure shows all that the command printed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **keywords)
    assert done.returncode == 0, f"{command}\n{done.stdout[-6000:]}{done.stderr[-6000:]}"
    return done.stdout


def publish_checkout(source, folder):
    """Commits the working tree's files to a new repository, and returns its URL."""
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=source).splitlines():
        if (source / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / name, folder / name)
    run("git", "init", "--initial-branch=main", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Copy", cwd=folder)
    return folder.as_uri()
