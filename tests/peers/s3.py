"""An S3 server that checks signatures: SeaweedFS."""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pyarrow import fs

from .server import HOST, free_ports, listening, running


@dataclass
class S3:
    endpoint: str
    bucket: str = "lake"
    region: str = "us-east-1"
    access_key: str = "test-access-key"
    secret_key: str = "test-secret-key"

    @property
    def options(self) -> dict[str, str]:
        """The settings under Iceberg's names, which tailrace and PyIceberg both take."""
        return {
            "s3.endpoint": self.endpoint,
            "s3.region": self.region,
            "s3.access-key-id": self.access_key,
            "s3.secret-access-key": self.secret_key,
        }

    @property
    def environment(self) -> dict[str, str]:
        return {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": self.region,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
        }

    def filesystem(self) -> fs.S3FileSystem:
        return fs.S3FileSystem(
            endpoint_override=self.endpoint,
            region=self.region,
            access_key=self.access_key,
            secret_key=self.secret_key,
            allow_bucket_creation=True,
        )


def _takes_writes(store: S3) -> bool:
    files = store.filesystem()
    try:
        files.create_dir(store.bucket)
        with files.open_output_stream(f"{store.bucket}/ready") as probe:
            probe.write(b"ready")
        files.delete_file(f"{store.bucket}/ready")
    except OSError:
        return False
    return True


@contextmanager
def serve() -> Iterator[S3]:
    """Yields once the bucket exists and has taken a write."""
    listeners = [
        f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    ]
    ports = dict(zip(listeners, free_ports(len(listeners)), strict=True))
    store = S3(f"http://{HOST}:{ports['s3.port']}")
    keys = {"accessKey": store.access_key, "secretKey": store.secret_key}
    identity = {
        "name": "test",
        "credentials": [keys],
        "actions": ["Admin", "Read", "Write", "List", "Tagging"],
    }
    with tempfile.TemporaryDirectory(prefix="tailrace-s3-") as name:
        folder = Path(name)
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [
            "weed",
            "server",
            f"-dir={folder}",
            f"-ip={HOST}",
            f"-ip.bind={HOST}",
            "-master.telemetry=false",
        ]
        command += ["-master.volumeSizeLimitMB=256", "-volume.max=0", "-s3", "-s3.config=s3.json"]
        command += ["-s3.port.iceberg=0", *(f"-{flag}={port}" for flag, port in ports.items())]
        with running(command, folder / "log", lambda: listening(ports["s3.port"]) and _takes_writes(store)):
            yield store


@contextmanager
def delayed(store: S3, seconds: float) -> Iterator[tuple[S3, Path]]:
    """The same store, with each request held back; and a file that gets a line for each."""
    [port] = free_ports(1)
    script = Path(__file__).with_name("delay.py")
    command = [sys.executable, "-I", script, HOST, port, store.endpoint.rpartition(":")[2], seconds]
    with tempfile.TemporaryDirectory(prefix="tailrace-delay-") as name:
        log = Path(name, "log")
        with running(list(map(str, command)), log, lambda: listening(port)):
            yield replace(store, endpoint=f"http://{HOST}:{port}"), log
