"""The manual's code runs, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [
    *ROOT.glob("*.md"),
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("plugins/*/README.md")),
]


def blocks(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def python(folder, *words):
    variables = {**os.environ, "PYTHONPATH": str(folder)}
    done = subprocess.run(
        [sys.executable, *words],
        cwd=folder,
        env=variables,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p) and not blocks(p, "toml")], ids=lambda page: page.name
)
def test_code_runs(page, tmp_path):
    shutil.unpack_archive(ROOT / "plugins/pusht/tests/data/store_v1.zip", tmp_path / "demos.zarr")
    assert python(tmp_path, "-c", "\n".join([*blocks(page), "print('done')"])).endswith("done\n")


@pytest.mark.slow
def test_the_tutorials_plugin_works_and_leaves_push_t_alone(tmp_path):
    page = ROOT / "docs/writing-a-plugin.md"
    numbers = "import envcore; print(envcore.evaluate('pusht/PushT-v0').episodes)"
    before = python(tmp_path, "-c", numbers)
    plugin, use, test = blocks(page)
    (tmp_path / "envcore_extras.py").write_text(plugin)
    (tmp_path / "test_extras.py").write_text(test)
    (info := tmp_path / "envcore_extras-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: envcore-extras\nVersion: 1\n")
    entry_point = blocks(page, "toml")[0].splitlines()[1].replace('"', "")
    (info / "entry_points.txt").write_text(f"[envcore]\n{entry_point}\n")
    python(tmp_path, "-c", use)
    assert "6 passed" in python(tmp_path, "-m", "pytest")
    assert python(tmp_path, "-c", numbers) == before


def test_links():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    ]
    assert len(links) > 30
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
