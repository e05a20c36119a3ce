"""Each tutorial's commands run, and print what it shows."""

import os
import re
import sys
from pathlib import Path

import processes
import pytest

from envcore.toolkit.hosting import REGISTRY

ROOT = Path(__file__).parent.parent
# Every package is in this environment already. A tutorial's own is installed beside its files.
PIP = 'pip() { python -m pip install -q --no-deps --no-build-isolation --target site "$3"; }\n'


def outline(text, has_exact_numbers):
    text = text if has_exact_numbers else re.sub(r"[-+]?\d[\d.e-]*", "0", text)
    return [line.split() for line in text.splitlines() if not line.startswith("speed:")]


@pytest.mark.posix
@pytest.mark.parametrize(
    "name",
    [
        pytest.param("score-and-compare", marks=pytest.mark.slow),
        pytest.param("write-a-plugin", marks=pytest.mark.slow),
        pytest.param("train-a-robot", marks=pytest.mark.long),
    ],
)
def test_a_tutorial(name, tmp_path):
    page = (ROOT / f"docs/tutorials/{name}.md").read_text()
    install, *blocks = re.findall(r"^```(sh|py|text)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    assert "pip install" in install[1]
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    variables = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": f"{tmp_path}/envcore-maze/src:{tmp_path}/site",
    }
    if name == "write-a-plugin":
        variables["ENVCORE_DISABLE_PLUGINS"] = ",".join(one.name for one in REGISTRY.plugins)
    for language, text in blocks:
        if language == "py":
            (tmp_path / text.split()[1]).write_text(text)
        elif language == "sh":
            printed = processes.run("bash", "-ec", PIP + text, cwd=tmp_path, env=variables).stdout
        else:  # training magnifies rounding, so its numbers depend on the processor
            shown, real = (outline(one, name != "train-a-robot") for one in (text, printed))
            assert shown in (real[: len(shown)], real[-len(shown) :])
