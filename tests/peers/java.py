"""Jars from Maven, and small Java programs on top of them."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from .cache import cache_root, cached_folder

# These JVMs live for seconds, so a quick start matters more than peak speed. Do not time a peer under them.
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")
# conda's JDK brings its own certificates, and would ignore those that the machine's owner added.
SYSTEM_TRUST_STORE = Path("/etc/ssl/certs/java/cacerts")
HADOOP = ("org.apache.hadoop:hadoop-client-api:3.4.2", "org.apache.hadoop:hadoop-client-runtime:3.4.2")


def _dependency(coordinates: str, transitive: bool) -> str:
    tags = ("groupId", "artifactId", "version", "classifier")
    fields = "".join(
        f"<{tag}>{part}</{tag}>" for tag, part in zip(tags, coordinates.split(":"), strict=False)
    )
    if not transitive:
        fields += (
            "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"
        )
    return f"<dependency>{fields}</dependency>"


def class_path(*coordinates: str, alone: Iterable[str] = ()) -> str:
    """Resolves `group:artifact:version[:classifier]` with its dependencies, and those in `alone` without."""
    dependencies = [_dependency(c, True) for c in coordinates] + [_dependency(c, False) for c in alone]
    pom = (
        "<project><modelVersion>4.0.0</modelVersion><groupId>tailrace</groupId><artifactId>peer</artifactId>"
        f"<version>1</version><dependencies>{''.join(dependencies)}</dependencies></project>"
    )

    def resolve(folder: Path) -> None:
        (folder / "pom.xml").write_text(pom)
        command = [
            "mvn",
            "--batch-mode",
            "--quiet",
            "-U",
            "dependency:build-classpath",
            "-Dmdep.outputFile=path",
        ]
        command += [
            f"-Dmaven.repo.local={cache_root() / 'maven'}",
            "-Daether.syncContext.named.factory=file-lock",
        ]
        command += ["-Daether.syncContext.named.nameMapper=file-gav"]
        if SYSTEM_TRUST_STORE.exists():
            command += [f"-Djavax.net.ssl.trustStore={SYSTEM_TRUST_STORE}"]
        environment = {"MAVEN_OPTS": " ".join(QUICK_START)} | dict(os.environ)
        subprocess.run(command, cwd=folder, env=environment, check=True)

    return (cached_folder("java/jars", pom, resolve) / "path").read_text().strip()


def compiled(source: Path, jars: str) -> str:
    """Compiles one Java file against `jars`, and returns a class path that holds both."""

    def compile_into(folder: Path) -> None:
        flags = [f"-J{flag}" for flag in QUICK_START]
        subprocess.run(["javac", *flags, "-proc:none", "-cp", jars, "-d", folder, source], check=True)

    return f"{cached_folder('java/classes', source.read_text() + jars, compile_into)}{os.pathsep}{jars}"


def java(path: str, main: str, *arguments: object, flags: Iterable[str] = QUICK_START) -> list[str]:
    """The command that runs the class `main`."""
    opens = "--add-opens=java.base/java.nio=ALL-UNNAMED"
    return ["java", *flags, opens, "-Djava.net.preferIPv4Stack=true", "-cp", path, main, *map(str, arguments)]
