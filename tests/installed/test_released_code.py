"""What earlier releases offered and stored, on today's code. Needs the git history."""

import functools
import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest
from processes import printed_by, python, run

RELEASES = ["5905600", "4673927", "42b36f5", "08e5b30"]
# The breaks whose upgrade steps are in the changelog.
GONE = {
    "envcore.toolkit.lazy.keep_old_paths",
    "envcore.hookspecs.load_policy",
    "envcore.hookspecs.describe_sources",
    "envcore.hookspecs.describe_change",
    "envcore.jax_batch.JaxBatch.draw",
}
GONE_MODULES = ("envcore.toolkit.mujoco_drawing.painter",)
GONE_PARAMETERS = {"envcore.jax_batch.JaxTask": {"make_fast_painter", "picture_warning"}}
BY_NAME_FROM = {"envcore.jax_batch.JaxTask": "action_repeat"}
NEW_DEFAULTS = {
    ("envcore.evaluate", "episodes"): "32",
    ("envcore.jax_batch.JaxOptions", "obs_quality"): "None",
}
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    @functools.cache
    def unpacked(commit):
        folder = tmp_path_factory.mktemp("release")
        run("git", "archive", f"--output={folder}.zip", commit, cwd=Path(__file__).parents[2])
        shutil.unpack_archive(f"{folder}.zip", folder)
        return folder

    return unpacked


def sources_of(release):
    return [release / "core/src", *release.glob("libraries/*/src"), *release.glob("plugins/*/src")]


def on_path(folders):
    return {"PYTHONPATH": ":".join(map(str, folders))}


def as_installed(release):
    """Its sources, with its own version. A run folder would else record the installed one's."""
    version = tomllib.loads((release / "pyproject.toml").read_text())["project"]["version"]
    (info := release / f"metadata/envcore-{version}.dist-info").mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: envcore\nVersion: {version}\n")
    return on_path([*sources_of(release), info.parent])


def pages_of(release):
    return [release / "README.md", *sorted(release.glob("docs/*.md"))]


def text_of(release):
    return "".join(page.read_text() for page in pages_of(release))


def names_in_docs(release):
    """Dotted names in the text and its examples, and what the examples import."""
    text = text_of(release)
    names = set(re.findall(r"(?<![\w./-])envcore\w*(?:\.[A-Za-z]\w*)+", text))
    for module, listed in re.findall(r"from (envcore[\w.]*) import ([\w, ]+)", text):
        names |= {f"{module}.{name.strip()}" for name in listed.split(",")}
    return {
        name for name in names if not re.match("envcore_(extras|drift|my_arm|launcher)", name)
    }  # tutorials'


def promised_parameters(owner, parameters, words):
    """Leave out the optional ones at the end that the docs never name."""
    if parameters is None:
        return None
    kept = [
        [name, kind, NEW_DEFAULTS.get((owner, name), given)]
        for name, kind, given in parameters
        if name not in GONE_PARAMETERS.get(owner, ())
    ]
    if owner in BY_NAME_FROM:
        for parameter in kept[[one[0] for one in kept].index(BY_NAME_FROM[owner]) :]:
            parameter[1] = "KEYWORD_ONLY"
    while kept and kept[-1][2] is not None and kept[-1][0] not in words:
        kept.pop()
    return kept


def accepts_the_same_calls(then, now):
    if then is None or now is None:
        return then is None
    positional = [[one[0] for one in each if one[1] in POSITIONAL] for each in (then, now)]
    today = {name: (kind, default) for name, kind, default in now}
    kept = all(
        name in today and today[name][0] == kind and default in (None, today[name][1])
        for name, kind, default in then
    )
    added = today.keys() - {name for name, _, _ in then}
    optional = all(today[name][1] or today[name][0].startswith("VAR") for name in added)
    return kept and optional and positional[1][: len(positional[0])] == positional[0]


@pytest.mark.parametrize(
    "now",
    [
        [["b", POSITIONAL[1], "1"], ["a", POSITIONAL[1], None]],
        [["a", POSITIONAL[1], None], ["b", POSITIONAL[1], "2"]],
        [["a", POSITIONAL[1], None], ["b", "KEYWORD_ONLY", "1"]],
        [["a", POSITIONAL[1], None], ["b", POSITIONAL[1], "1"], ["c", "KEYWORD_ONLY", None]],
        [["a", POSITIONAL[1], None]],
        None,
    ],
)
def test_a_changed_signature_is_noticed(now):
    then = [["a", POSITIONAL[1], None], ["b", POSITIONAL[1], "1"]]
    assert accepts_the_same_calls(then, [*then, ["c", POSITIONAL[1], "None"]])
    assert not accepts_the_same_calls(then, now)


@pytest.mark.parametrize("commit", RELEASES)
def test_what_a_release_offered_takes_the_same_calls(checkout, commit):
    release, script = checkout(commit), Path(__file__).with_name("offered_names.py")
    names, words = names_in_docs(release), set(re.findall(r"\w+", text_of(release)))
    then = json.loads(python(script, *names, env=on_path(sources_of(release))).stdout)
    now = json.loads(python(script, *names).stdout)
    shown = {name for name in then if name.rpartition(".")[2] in words} - GONE
    shown = {name for name in shown if not name.startswith(GONE_MODULES)}
    assert len(shown) > 20 and sorted(shown - now.keys()) == []
    promised = {name: promised_parameters(name, then[name], words) for name in shown}
    assert [name for name in shown if not accepts_the_same_calls(promised[name], now[name])] == []


@pytest.mark.parametrize("commit", RELEASES)
def test_a_released_run_of_our_own_policy_goes_on(checkout, commit, tmp_path):
    code = """
    import envcore
    arguments = {{"episodes": {}, "options": {{"max_episode_steps": 3}}, "out": "run"}}
    result = envcore.evaluate("carla/StandIn-v0", "envcore_carla:route_follower", **arguments)
    print(getattr(result, "reused", 0), len(result.episodes))
    """
    printed_by(code.format(1), env=on_path(sources_of(checkout(commit))), cwd=tmp_path)
    assert printed_by(code.format(2), cwd=tmp_path) == "1 2\n"


@pytest.mark.parametrize(
    "writer",
    [
        "from envcore.cli.main import main; main(['new-plugin', 'old'])",
        "from envcore_playground.cli import main; main(['new-task', 'old'])",
    ],
)
def test_a_plugin_that_the_latest_release_wrote_is_scored(checkout, tmp_path, writer):
    printed_by(writer, env=on_path(sources_of(checkout(RELEASES[-1]))), cwd=tmp_path)
    python(
        "-m", "uv", "pip", "install", "--no-deps", "--target=site", "./envcore-old", cwd=tmp_path
    )
    words = ["-m", "envcore", "run", "old/Old-v0", "--episodes=2", "--max-steps=3", "--json"]
    summary = json.loads(python(*words, env=on_path([tmp_path / "site"])).stdout)
    assert summary["versions"]["envcore-old"] == "0.1.0"


ROBOT_RUNS = """
import envcore
def run(name, episodes, **options):
    arguments = {"episodes": episodes, "num_envs": 2, "max_steps": 3, "options": options}
    return envcore.evaluate(f"playground/{name}-v0", out=name, **arguments)
def refusal(*arguments, **options):
    try:
        run(*arguments, **options)
    except envcore.DataError as error:
        return str(error)
"""
ALOHA = """
aloha = envcore.make_vec("playground/AlohaHandOver-v0", 2, impl="mujoco")
still = [[0] * 14] * 2
"""


def test_what_was_stored_with_stand_ins_or_on_mjx_goes_on_unless_it_saw_a_skeleton(
    checkout, tmp_path
):
    stores = """
import numpy as np
aloha.reset(seed=0); aloha.step(still)
aloha.unwrapped.get_state().save("aloha.npz")
np.save("next.npy", aloha.step(still)[0])
run("AlohaHandOver", 2, impl="mujoco")
run("BallInCup", 2)
run("Op3Joystick", 2, impl="mujoco", obs_type="pixels")
"""
    goes_on = """
import numpy as np
from envcore.jax_batch import Snapshot
aloha.unwrapped.set_state(Snapshot.load("aloha.npz"))
assert np.array_equal(aloha.step(still)[0], np.load("next.npy"))
for episodes in (4, 6):
    longer = run("AlohaHandOver", episodes, impl="mujoco")
    assert longer.reused == episodes - 2 and longer.summary["partial_columns"] == ["success"]
    assert "success" not in longer.summary["metrics"]
assert "add --option impl=jax" in refusal("BallInCup", 4)
for episodes in (4, 6):
    longer = run("BallInCup", episodes, impl="jax")
    assert (longer.reused, longer.summary["engine"]) == (episodes - 2, "jax")
assert "shown a skeleton" in refusal("Op3Joystick", 4, impl="mujoco", obs_type="pixels")
"""
    variables = {"ENVCORE_MENAGERIE": None, "ENVCORE_CACHE": tmp_path / "cache"}
    released = on_path(sources_of(checkout("42b36f5")))
    printed_by(ROBOT_RUNS + ALOHA + stores, env=variables | released, cwd=tmp_path)
    printed_by(ROBOT_RUNS + ALOHA + goes_on, env=variables, cwd=tmp_path)


def test_a_folder_that_saw_the_former_tracer_is_not_mixed_with_new_pictures(checkout, tmp_path):
    stores = 'run("Go1Getup", 1, obs_type="pixels")'
    printed_by(ROBOT_RUNS + stores, env=as_installed(checkout("08e5b30")), cwd=tmp_path)
    code = 'print(refusal("Go1Getup", 2, obs_type="pixels"))'
    assert "other lights and textures" in printed_by(ROBOT_RUNS + code, cwd=tmp_path)


def test_meta_worlds_former_goals_go_on_under_the_options_that_mean_the_same(checkout, tmp_path):
    head = """
import envcore, pytest
def run(episodes, out="old", **options):
    given = {"episodes": episodes, "max_steps": 70, "options": options, "out": out}
    return envcore.evaluate("metaworld/Reach-v3", "envcore_metaworld:expert", **given)
"""
    goes_on = """
same = {"goals": "MT50", "terminate_on_success": False}
new = run(52, "new", **same)
result = envcore.compare(["old", "new"], "return")
assert (result["comparisons"][0]["difference"], result["runs"][0]["draws"]) == (0, 50)
assert not any("settings" in text for text in result["warnings"])
for options in ({"goals": "benchmark"}, {"goals": "MT50"}):
    with pytest.raises(envcore.DataError, match="goals=MT50 --option terminate_on_success=False"):
        run(52, **options)
longer = run(52, **same)
assert (longer.reused, longer.summary["metrics"]) == (51, new.summary["metrics"])
"""
    released = as_installed(checkout("08e5b30"))
    printed_by(head + "run(51, goals='benchmark')", env=released, cwd=tmp_path)
    printed_by(head + goes_on, cwd=tmp_path)
