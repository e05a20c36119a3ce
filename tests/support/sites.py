"""A folder of installed plugins, for tests of discovery and of commands."""

import os
import textwrap

from processes import command, printed_by, python, run


class Site:
    """A folder of installed plugins, and commands that see it."""

    def __init__(self, folder):
        self.folder = folder
        paths = [str(folder), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.variables = {"PYTHONPATH": os.pathsep.join(paths)}
        self.variables["ENVCORE_DISABLE_PLUGINS"] = (
            "brax,playground,carla,pusht,baselines_norm,policies,metaworld,aloha,libero,isolated"
        )

    def add(self, name, source, distribution=None):
        module = distribution or f"plug_{name}"
        (self.folder / f"{module}.py").write_text(textwrap.dedent(source))
        info = self.folder / f"{module}-0.3.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 0.3\n")
        (info / "entry_points.txt").write_text(f"[envcore]\n{name} = {module}\n")

    def python(self, *words, exits=None):
        return python(*words, exits=exits, env=self.variables, cwd=self.folder)

    def run(self, code):
        return printed_by(code, env=self.variables, cwd=self.folder)

    def envcore(self, *words, exits=None):
        done = run(command("envcore"), *words, exits=exits, env=self.variables, cwd=self.folder)
        assert "Traceback" not in done.stderr, done.stderr
        return done
