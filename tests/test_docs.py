"""The manual's code runs, and its links lead somewhere."""

import os
import re
import shlex
import shutil
from pathlib import Path

import processes
import pytest

from envcore.evaluation.selecting import select_ids
from envcore.toolkit.hosting import REGISTRY

ROOT = Path(__file__).parent.parent
PAGES = [
    *ROOT.glob("*.md"),
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("plugins/*/README.md")),
]


def blocks(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def python(folder, *words):
    paths = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    return processes.python(*words, cwd=folder, env={"PYTHONPATH": paths}).stdout


def install(folder, page, source):
    """Put a page's plugin where `python` finds it."""
    entry_point = blocks(page, "toml")[0].splitlines()[1].replace('"', "")
    module = entry_point.split()[-1]
    (folder / f"{module}.py").write_text(source)
    (info := folder / f"{module}-1.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[envcore]\n{entry_point}\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p) and not blocks(p, "toml")], ids=lambda page: page.name
)
def test_code_runs(page, tmp_path):
    shutil.unpack_archive(ROOT / "plugins/pusht/tests/data/store_v1.zip", tmp_path / "demos.zarr")
    assert python(tmp_path, "-c", "\n".join([*blocks(page), "print('done')"])).endswith("done\n")


@pytest.mark.slow
def test_the_references_plugin_works_and_leaves_push_t_alone(tmp_path):
    page = ROOT / "docs/writing-a-plugin.md"
    numbers = "import envcore; print(envcore.evaluate('pusht/PushT-v0').episodes)"
    before = python(tmp_path, "-c", numbers)
    plugin, use, test = blocks(page)
    install(tmp_path, page, plugin)
    (tmp_path / "test_extras.py").write_text(test)
    python(tmp_path, "-c", use)
    assert "6 passed" in python(tmp_path, "-m", "pytest")
    assert python(tmp_path, "-c", numbers) == before


@pytest.mark.slow
def test_the_jax_recipe_is_a_whole_plugin_that_passes_the_kit(tmp_path):
    page = ROOT / "docs/jax-plugin.md"
    hooks, task, use = blocks(page)
    install(tmp_path, page, hooks)
    (tmp_path / "envcore_drift_task.py").write_text(task)
    assert python(tmp_path, "-c", use) == "(64, 2) True\n"
    listing = "for one in run_kit('drift'): print(one.status, one.check)"
    printed = python(tmp_path, "-c", f"from envcore.testing import run_kit\n{listing}")
    statuses, checks = zip(*map(str.split, printed.splitlines()), strict=True)
    assert set(statuses) == {"passed"} and "check_env" in checks, printed


@pytest.mark.slow
def test_the_commands_of_your_own_task_give_a_table(tmp_path):
    page = ROOT / "docs/your-own-task.md"
    (tmp_path / "my_go1.py").write_text(blocks(page)[0])
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        printed = python(tmp_path, "-m", *shlex.split(line))
    assert len(re.findall(r"^\d+ & \$", printed, re.M)) == 3
    assert (tmp_path / "go1.gif").exists()


def test_links_outside_the_site():
    """`make docs` checks those of the manual."""
    links = [
        (page, link)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("*/*/README.md")]
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
        if ".venv" not in page.parts
    ]
    assert len(links) > 30
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_gallery_has_every_task_within_its_size():
    ids = set(select_ids("*/*")) & {
        info.id for one in REGISTRY.working() for info in one.catalog.envs
    }
    files = {f"{one.parent.name}/{one.stem}": one for one in ROOT.glob("docs/images/gallery/*/*")}
    assert set(files) == ids - {"carla/CaRL-v0"}
    assert sum(file.stat().st_size for file in files.values()) < 4e6


def test_the_written_pages_stay_short():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("docs/tutorials/*.md")]
    assert sum(len(page.read_text().split()) for page in pages) < 34_000
