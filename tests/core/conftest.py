import os
import subprocess
import sys
import textwrap

import pytest


class Site:
    """A folder of installed plugins, and commands that see it."""

    def __init__(self, folder):
        self.folder = folder
        self.variables = {**os.environ, "PYTHONPATH": str(folder)}
        self.variables["ENVCORE_DISABLE_PLUGINS"] = "brax,playground,carla,pusht,baselines_norm"

    def add(self, name, source, distribution=None):
        module = distribution or f"plug_{name}"
        (self.folder / f"{module}.py").write_text(textwrap.dedent(source))
        info = self.folder / f"{module}-0.3.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 0.3\n")
        (info / "entry_points.txt").write_text(f"[envcore]\n{name} = {module}\n")

    def python(self, *words):
        return subprocess.run(
            [sys.executable, *words],
            env=self.variables,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=300,
        )

    def run(self, code):
        done = self.python("-c", textwrap.dedent(code))
        assert done.returncode == 0, done.stderr
        return done.stdout

    def envcore(self, *words):
        done = self.python("-m", "envcore", *map(str, words))
        assert "Traceback" not in done.stderr, done.stderr
        return done


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)
