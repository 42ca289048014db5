"""Starts a server on loopback, waits for it and stops it."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

HOST = "127.0.0.1"


@dataclass(kw_only=True)
class Catalog:
    """A running catalog: its tailrace URI, and the options and environment that a client needs with it."""

    uri: str
    options: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        listeners = [held.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def running(
    command: Sequence[str],
    log: Path,
    ready: Callable[[], object],
    environment: Mapping[str, str] | None = None,
    timeout: float = 600,
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs `command` in the folder of `log`, which takes its output, and yields once `ready()` is true.

    The server stays in the caller's process group, so it shares the caller's priority and its Ctrl-C.
    """
    with log.open("ab") as output:
        process = subprocess.Popen(
            command, cwd=log.parent, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + timeout
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text(errors='replace')[-4000:]}")
            time.sleep(0.2)
        yield process
    finally:
        process.kill()  # Its data is thrown away, so an orderly shutdown would only cost time.
        process.wait()
