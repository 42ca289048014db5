"""`./dev with BACKEND CMD...`: runs a command beside a throw-away server."""

import argparse
import importlib
import os
import signal
import subprocess
import sys


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev with", description="Runs a command with a throw-away server."
    )
    parser.add_argument("backend", choices=["fluss", "paimon", "iceberg"])
    parser.add_argument("command", nargs=argparse.PARSER)
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with importlib.import_module(f"peers.{arguments.backend}").serve() as catalog:
            environment = os.environ | catalog.environment | {"TAILRACE_CATALOG": catalog.uri}
            return subprocess.run(arguments.command, env=environment, check=False).returncode
    except FileNotFoundError as missing:
        print(f"dev: {missing.filename}: command not found", file=sys.stderr)
        return 127
    except KeyboardInterrupt:
        return 130


sys.exit(main())
