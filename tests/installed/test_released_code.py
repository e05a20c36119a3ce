"""The first release's plugins and import paths, on today's core. Needs the git history."""

import ast
import json
import shutil
from pathlib import Path

import pytest
from processes import printed_by, python, run

RELEASE = "5905600"
EPISODES = """
import envcore
for env_id, options in [
    ("pusht/PushT-v0", {"engine": "pymunk"}),
    ("brax/InvertedPendulum-v0", {}),
    ("playground/CartpoleBalance-v0", {}),
    ("carla/StandIn-v0", {}),
]:
    envs = envcore.make_vec(env_id, 2, wrappers=["baselines_norm/normalize"], **options)
    envs.reset(seed=0), envs.action_space.seed(0)
    print([envs.step(envs.action_space.sample())[1].tolist() for _ in range(5)])
    envs.close()
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    run("git", "archive", f"--output={folder}.zip", RELEASE, cwd=Path(__file__).parents[2])
    shutil.unpack_archive(f"{folder}.zip", folder)
    return folder


def test_the_released_plugins_run_on_this_core(release):
    released = {"PYTHONPATH": ":".join(map(str, release.glob("plugins/*/src")))}
    where = printed_by("import envcore_pusht as one; print(one.__file__)", env=released)
    assert where.startswith(str(release))
    assert printed_by(EPISODES, env=released) == printed_by(EPISODES)
    assert python("-m", "envcore", "doctor", env=released).stdout.count("the plugin loads") == 5


def public_names(file):
    """Without what only kernels can use, which no program in Python could call."""
    return [
        node.name
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
        and not {"inner", "inlined"} & set(map(ast.unparse, node.decorator_list))
        and (file.name, node.name) not in {("canvas.py", "Axis"), ("canvas.py", "Canvas")}
    ]


def test_every_released_function_and_class_still_imports_from_its_path(release):
    names = {
        ".".join(file.relative_to(source).with_suffix("").parts).removesuffix(".__init__"): [
            name for name in public_names(file) if not name.startswith("_")
        ]
        for source in (release / "core/src", *release.glob("plugins/*/src"))
        for file in source.rglob("*.py")
    }
    assert len(names) > 150
    code = f"""
    from importlib import import_module
    for module, names in {json.dumps(names)}.items():
        for name in names:
            hasattr(import_module(module), name) or print(module, name)
        import_module(module)
    """
    assert printed_by(code) == ""
