"""What earlier releases offered and stored, on today's code. Needs the git history."""

import functools
import json
import re
import shutil
from pathlib import Path

import pytest
from processes import printed_by, python, run

RELEASES = ["5905600", "4673927"]
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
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
def checkout(tmp_path_factory):
    @functools.cache
    def unpacked(commit):
        folder = tmp_path_factory.mktemp("release")
        run("git", "archive", f"--output={folder}.zip", commit, cwd=Path(__file__).parents[2])
        shutil.unpack_archive(f"{folder}.zip", folder)
        return folder

    return unpacked


def sources_of(release):
    return [release / "core/src", *release.glob("plugins/*/src")]


def on_path(folders):
    return {"PYTHONPATH": ":".join(map(str, folders))}


def modules_of(release):
    return {
        ".".join(file.relative_to(source).with_suffix("").parts).removesuffix(".__init__"): file
        for source in sources_of(release)
        for file in source.rglob("*.py")
    }


@pytest.fixture(scope="module")
def todays_episodes():
    return printed_by(EPISODES)


@pytest.mark.parametrize("commit", RELEASES)
def test_the_released_plugins_run_on_this_core(checkout, commit, todays_episodes):
    released = on_path(checkout(commit).glob("plugins/*/src"))
    where = printed_by("import envcore_pusht as one; print(one.__file__)", env=released)
    assert where.startswith(str(checkout(commit)))
    assert printed_by(EPISODES, env=released) == todays_episodes
    assert python("-m", "envcore", "doctor", env=released).stdout.count("the plugin loads") == 6


def test_every_released_module_still_imports_from_its_path(checkout):
    modules = sorted({module for commit in RELEASES for module in modules_of(checkout(commit))})
    assert len(modules) > 250
    printed_by(f"import importlib; [importlib.import_module(one) for one in {modules}]")


def names_in_docs(release):
    """Dotted names in the text and its examples, and what the examples import."""
    text = "".join(page.read_text() for page in [release / "README.md", *release.glob("docs/*.md")])
    names = set(re.findall(r"(?<![\w./-])envcore\w*(?:\.[A-Za-z]\w*)+", text))
    for module, listed in re.findall(r"from (envcore[\w.]*) import ([\w, ]+)", text):
        names |= {f"{module}.{name.strip()}" for name in listed.split(",")}
    return {name for name in names if not re.match("envcore_(extras|drift)", name)}  # tutorials'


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
    listing = [
        name for name, file in modules_of(release).items() if "\n__all__" in file.read_text()
    ]
    names = [*listing, *names_in_docs(release)]
    then = json.loads(python(script, *names, env=on_path(sources_of(release))).stdout)
    now = json.loads(python(script, *names).stdout)
    assert len(then) > 100 and len(then["envcore.evaluate"]) > 10
    assert sorted(then.keys() - now.keys()) == []
    for each in (then, now):  # its last default is the newest format's version
        each["envcore_pusht.Snapshot"][-1][2] = "newest"
    assert [name for name in then if not accepts_the_same_calls(then[name], now[name])] == []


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
