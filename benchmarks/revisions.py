"""Runs workloads in a process that imports this checkout, or another revision."""

import compileall
import io
import os
import subprocess
import sys
import tarfile
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).parent
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


def checkout(revision: str, folder: Path) -> dict[str, str]:
    """The variables with which Python imports that revision."""
    command = ["git", "-C", HERE.parent, "archive", revision]
    archive = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=60).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    sources = [folder / "core/src", *folder.glob("libraries/*/src"), *folder.glob("plugins/*/src")]
    for source in sources:
        compileall.compile_dir(source, quiet=1)
    return {"PYTHONPATH": os.pathsep.join(map(str, sources))}


def worker(variables: dict[str, str]) -> subprocess.Popen[str]:
    command, env = [sys.executable, HERE / "workloads.py"], os.environ | ONE_THREAD | variables
    return subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def asking(process: subprocess.Popen[str], workload: str) -> Callable[[], float]:
    def ask() -> float:
        print(workload, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return ask
