"""A folder holds one policy's episodes, and policies' files load as scripts do."""

import functools
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from processes import python

import envcore

PENDULUM, DATA = "Pendulum-v1", Path(__file__).parent / "data"
SHORT = {"options": {"max_episode_steps": 5}, "episodes": 2}
CONSTANT = """import numpy as np
{head}
def make(envs{arguments}):
    return lambda obs: np.full((envs.num_envs, 1), {torque})
"""
GAIN = 0.5


def steady(envs, torque=1.0):
    return lambda obs: np.full((envs.num_envs, 1), GAIN * np.mean(getattr(torque, "value", torque)))


class Holder:
    def __init__(self, value):
        self.value = value


def closure(torque):
    def make(envs):
        return steady(envs, torque)

    return make


def write_policy(path, torque, head="", arguments=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(CONSTANT.format(head=head, arguments=arguments, torque=torque))
    return f"{path}:make"


def scored(policy=steady, **keywords):
    return envcore.evaluate(PENDULUM, policy, **{**SHORT, **keywords})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda x: {"policy": closure(x)}, "the policy .a lambda or a closure"),
        (lambda x: {"policy": lambda envs: steady(envs, x)}, "a lambda or a closure"),
        (
            lambda x: {"policy_options": {"torque": Holder(x)}},
            "torque .an object of the class Holder",
        ),
        (lambda x: {"policy": functools.partial(steady, torque=Holder(x))}, "class Holder"),
        (lambda x: {"wrappers": [lambda envs: envs]}, "wrapper 1"),
        (
            lambda x: {"policy_options": {"torque": np.zeros((200, 1) if x == 1 else (1, 200))}},
            "torque has changed",
        ),
    ],
)
def test_another_policy_never_gets_the_first_ones_scores(tmp_path, arguments, message):
    scored(out=tmp_path, **arguments(1))
    before = contents(tmp_path)
    with pytest.raises(envcore.DataError, match=message):
        scored(out=tmp_path, **arguments(2))
    assert contents(tmp_path) == before


def test_the_same_policy_goes_on_until_a_global_of_its_own_changes(tmp_path, monkeypatch):
    policy = functools.partial(steady, torque=np.ones(500))
    assert scored(policy, out=tmp_path).reused == 0
    (tmp_path / "summary.json").chmod(0o600)
    mode = (tmp_path / "summary.json").stat().st_mode  # Windows keeps only a part of it
    longer = scored(policy, out=tmp_path, episodes=3)
    assert (longer.reused, longer.episodes) == (2, scored(policy, episodes=3).episodes)
    assert (tmp_path / "summary.json").stat().st_mode == mode
    monkeypatch.setitem(globals(), "GAIN", 0.7)
    with pytest.raises(envcore.DataError, match="the global GAIN has changed"):
        scored(policy, out=tmp_path, episodes=3)


@pytest.mark.parametrize("named_by", ["option", "folder", "default", "constant", "global"])
def test_overwritten_weights_are_refused_by_name(tmp_path, named_by):
    (weights := tmp_path / "checkpoint/w.npy").parent.mkdir()
    parts, options = {
        "option": ({"arguments": ", w"}, {"w": str(weights)}),
        "folder": ({"arguments": ", w"}, {"w": weights.parent}),
        "default": ({"arguments": f", w={str(weights)!r}"}, {}),
        "constant": ({"torque": f"np.load({str(weights)!r})"}, {}),
        "global": ({"head": f"w = {str(weights)!r}"}, {}),
    }[named_by]
    torque = "np.load(w / 'w.npy')" if named_by == "folder" else "np.load(w)"
    policy = write_policy(tmp_path / "mine.py", **{"torque": torque, **parts})
    again = functools.partial(scored, policy, policy_options=options, out=tmp_path / "run")
    np.save(weights, 1.0), again()
    np.save(weights, 1.0)
    assert again(episodes=3).reused == 2
    np.save(weights, 2.0)
    with pytest.raises(envcore.DataError, match=f"{re.escape(str(weights))} .* has changed"):
        again(episodes=4)


def served(envs, noise=0.0):
    """Its gain comes from where no digest looks, as a server's weights do."""
    return lambda obs: (
        float(os.environ["SERVED_GAIN"]) * obs[:, 2:] + noise * np.random.normal(size=(len(obs), 1))
    )


def unseeded(envs):
    return lambda obs: np.random.default_rng().normal(size=(len(obs), 1))


@pytest.mark.parametrize("limit", [3, 40])
def test_a_policy_that_changes_unseen_is_refused_by_its_answers(tmp_path, monkeypatch, limit):
    again = functools.partial(scored, served, out=tmp_path, options={"max_episode_steps": limit})
    monkeypatch.setenv("SERVED_GAIN", "0.5")
    again()
    before = contents(tmp_path)
    monkeypatch.setenv("SERVED_GAIN", "0.501")
    with pytest.raises(envcore.DataError, match=r"answers .* differently.*--resume-unchecked"):
        again(num_envs=1)
    monkeypatch.delenv("SERVED_GAIN")
    with pytest.raises(envcore.DataError, match=r"could not be checked.*SERVED_GAIN"):
        again()
    assert contents(tmp_path) == before
    monkeypatch.setenv("SERVED_GAIN", "0.5")
    assert again(episodes=3).summary["policy_warning"] is None


def test_an_unchecked_folder_says_so_for_good(tmp_path, monkeypatch):
    again = functools.partial(scored, served, out=tmp_path)
    monkeypatch.setenv("SERVED_GAIN", "0.5")
    again()
    monkeypatch.setenv("SERVED_GAIN", "2")
    assert "--resume-unchecked" in again(resume_unchecked=True).summary["policy_warning"]
    with pytest.raises(envcore.DataError, match="differently"):  # no row was added
        again()
    assert again(episodes=3, resume_unchecked=True).reused == 2
    assert "--resume-unchecked" in again(episodes=4).summary["policy_warning"]
    assert "--resume-unchecked" in (tmp_path / "report.html").read_text()
    with pytest.warns(UserWarning, match="two experiments"):
        envcore.compare([tmp_path, tmp_path])
    with pytest.raises(envcore.DataError, match="its seed is 0"):
        again(seed=1, resume_unchecked=True)


def test_a_policy_that_samples_goes_on_by_its_digests(tmp_path, monkeypatch, recwarn):
    monkeypatch.setenv("SERVED_GAIN", "0.5")
    for index, num_envs in enumerate((3, 1, 16, 2)):
        keywords = {"policy_options": {"noise": 1.0}, "episodes": 4 + index, "num_envs": num_envs}
        assert scored(served, out=tmp_path / "a", **keywords).summary["policy_warning"] is None
    scored(unseeded, out=tmp_path / "b")
    assert scored(unseeded, out=tmp_path / "b", episodes=3).reused == 2 and not recwarn


READS = """import json, pathlib, numpy as np
HERE = pathlib.Path(__file__).parent
def read():
    return json.loads(max(HERE.glob("gains*.json")).read_text())
{at_import}
def make(envs):
    steps = []
    {in_factory}
    def act(obs):
        steps.append(1)
        (HERE / "log.txt").open("a").close(), (HERE / "log.txt").read_text()
        return np.full((envs.num_envs, 1), {late} if len(steps) > 20 else 0.0)
    return act
"""


def write_reader(folder, when="in_factory"):
    parts = {"at_import": "", "in_factory": "", "late": "gains[0]"}
    parts[when] = "read()" if when == "late" else "gains = [read()]"
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text(READS.format(**parts))
    (folder / "gains.json").write_text("1.0")
    options = {"max_episode_steps": 30}
    return functools.partial(scored, f"{folder}/mine.py:make", options=options, out=folder / "run")


@pytest.mark.parametrize("when", ["at_import", "in_factory", "late"])
@pytest.mark.parametrize("file", ["gains.json", "gains2.json"])
def test_a_file_that_matters_only_after_the_first_answers(tmp_path, when, file):
    again = write_reader(tmp_path, when)
    again()
    (tmp_path / "log.txt").write_text("what the policy writes is no part of it")
    assert again(episodes=3).reused == 2
    (tmp_path / file).write_text("2.0")
    if (when, file) != ("late", "gains2.json"):  # which Python has never opened
        with pytest.raises(envcore.DataError, match=file):
            again(episodes=4)


def test_a_folder_of_format_2_is_played_again_since_it_lists_no_files(tmp_path):
    again = write_reader(tmp_path)
    again()
    settings = json.loads((file := tmp_path / "run/settings.json").read_text())
    later = ("hints", "versions", "earlier_versions", "simulators", "files_read", "unseeded")
    old = {name: settings[name] for name in settings if name not in later}
    file.write_text(json.dumps(old | {"format_version": 2}))
    assert again().reused == 2
    (tmp_path / "gains.json").write_text("2.0")
    with pytest.raises(envcore.DataError, match="score differently"):
        again(episodes=3)


def test_weights_that_change_between_batches_stop_the_run(tmp_path):
    np.save(weights := tmp_path / "w.npy", 1.0)
    policy = write_policy(tmp_path / "mine.py", 0, arguments=", w")
    text = (
        (tmp_path / "mine.py").read_text().replace("    return", "    np.save(w, 2.0)\n    return")
    )
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(envcore.DataError, match="changed during the run"):
        scored(policy, policy_options={"w": weights}, out=tmp_path / "run")


@pytest.mark.parametrize("edited", ["mine.py", "my_helper.py"])
def test_edited_code_is_refused_and_really_loaded_anew(tmp_path, edited):
    (tmp_path / "my_helper.py").write_text("def torque(): return 1.0")
    policy = write_policy(tmp_path / "mine.py", "1.0 * torque()", "from my_helper import torque")
    first = scored(policy, out=tmp_path / "run").episodes
    (tmp_path / edited).write_text((tmp_path / edited).read_text().replace("1.0", "2.00"))
    with pytest.raises(envcore.DataError, match=f"{edited} .* has changed"):
        scored(policy, out=tmp_path / "run")
    assert first != scored(policy).episodes == scored(policy_options={"torque": 4}).episodes


def test_each_policy_gets_its_own_siblings_and_an_unused_namesake_does_no_harm(tmp_path):
    for torque in (1, 2):
        policy = write_policy(tmp_path / f"{torque}/mine.py", "TORQUE", "from model import TORQUE")
        (tmp_path / f"{torque}/model.py").write_text(f"TORQUE = {torque}")
        (tmp_path / f"{torque}/queue.py").write_text("raise SystemExit")
        assert scored(policy).episodes == scored(policy_options={"torque": 2 * torque}).episodes


@pytest.mark.parametrize("first", ["from statistics import mean", "from between import mean"])
def test_a_sibling_with_a_standard_name_is_refused_and_not_mistaken(tmp_path, first):
    policy = write_policy(tmp_path / "mine.py", "mean([1])", first)
    (tmp_path / "between.py").write_text("from statistics import mean")
    (tmp_path / "statistics.py").write_text("mean = lambda values: 2")
    with pytest.raises(envcore.PolicyError, match=r"imports statistics, which is both .* Rename"):
        scored(policy)


POOLED = """
import multiprocessing, gymnasium, numpy as np
from my_numbers import TORQUE

def torque(obs):
    return [TORQUE]

def make(envs):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        actions = np.array(pool.map_async(torque, range(envs.num_envs)).get(100))
    return lambda obs: actions

def Scaled(envs, factor):
    return gymnasium.wrappers.vector.TransformReward(envs, lambda reward: factor * reward)
"""


@pytest.mark.slow
def test_a_file_with_a_spawn_pool_and_a_wrapper(site):
    (site.folder / "code").mkdir()
    (site.folder / "code/my-policy.py").write_text(POOLED)
    (site.folder / "code/my_numbers.py").write_text("TORQUE = 0.5")
    words = ["run", PENDULUM, "--policy=code/my-policy.py:make", "--max-steps=5", "--out=run"]
    words += ["--wrap", "code/my-policy.py:Scaled", "factor=2"]
    summary = json.loads(site.envcore(*words, "--episodes=2", "--json", exits=0).stdout)
    assert summary["metrics"]["return"]["mean"] == 2 * scored().summary["metrics"]["return"]["mean"]
    assert "reused: 2 episodes" in site.envcore(*words, "--episodes=3", exits=0).stdout


def test_a_scripts_globals_count(tmp_path):
    (tmp_path / "script.py").write_text(
        CONSTANT.format(head="import sys, envcore", arguments="", torque="config['torque']")
        + "config = {'torque': float(sys.argv[1])}\n"
        + "print(envcore.evaluate('Pendulum-v1', make, max_steps=3, out='run').reused)"
    )
    assert [python("script.py", 1, cwd=tmp_path).stdout for _ in range(2)] == ["0\n", "32\n"]
    assert "config has changed" in python("script.py", 2, cwd=tmp_path, exits=1).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"seed": 1', '"seed": 0', "seed 0 has a row already, on line 1"),
        ('"max_reward": 1.0', '"max_reward": NaN', "max_reward is nan"),
        ('"max_reward": 1.0', '"max_reward": Infinity', "max_reward is inf"),
        ('"max_reward": 1.0', '"max_reward": 1e999', "max_reward is inf"),
        ('"max_reward": 1.0', '"max_reward": true', "max_reward is True"),
        ("}", ', "success": "false"}', "success is 'false'"),
        ("}", ', "success": NaN}', "success is nan"),
        ('"length": ', '"length": -', "length is -"),
        ("{", "[", "Expecting"),
    ],
)
def test_a_row_that_is_no_score_is_named(tmp_path, old, new, message):
    envcore.evaluate("CartPole-v1", episodes=3, out=tmp_path)
    lines = (tmp_path / "episodes.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "episodes.jsonl").write_text(
        "".join([lines[0], lines[1].replace(old, new), lines[2]])
    )
    for use in (
        lambda: envcore.evaluate("CartPole-v1", episodes=3, out=tmp_path),
        lambda: envcore.compare([tmp_path, tmp_path]),
    ):
        with pytest.raises(envcore.DataError, match=f"Line 2 .*{message}"):
            use()


def test_resuming_removes_the_drafts_that_a_kill_left(tmp_path):
    scored(out=tmp_path)
    for name in (".seed-0.mp4.0a1b2c3d.part", "mine.part"):
        (tmp_path / name).touch()
    scored(out=tmp_path)
    assert [path.name for path in tmp_path.glob("*.part")] == ["mine.part"]


def test_a_log_as_an_editor_saves_it(tmp_path):
    envcore.evaluate("CartPole-v1", episodes=3, out=tmp_path)
    log = tmp_path / "episodes.jsonl"
    log.write_bytes(b"\xef\xbb\xbf" + log.read_bytes().strip().replace(b"\n", b"\r\n\r\n"))
    result = envcore.evaluate("CartPole-v1", episodes=5, out=tmp_path)
    assert (result.reused, result.episodes) == (
        3,
        envcore.evaluate("CartPole-v1", episodes=5).episodes,
    )


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_stored_runs_of_each_format_compare_and_go_on_in_silence(tmp_path, version, recwarn):
    folder = shutil.copytree(DATA / f"run_v{version}", tmp_path / "run")
    assert envcore.compare([DATA / "run_v1", folder])["comparisons"][0]["difference"] == 0
    result = envcore.evaluate("CartPole-v1", episodes=4, out=folder)
    fresh = envcore.evaluate("CartPole-v1", episodes=4).episodes
    for row in fresh[: 3 if version < 3 else 0]:
        del row["terminated"]  # which the stored rows lack
    assert result.episodes == fresh
    assert result.reused == 3 and not recwarn


def test_a_policy_in_format_1_goes_on_only_if_its_episodes_repeat(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DATA / "policy_v1", tmp_path / "copy"))
    with pytest.raises(envcore.DataError, match="no checksums of its policy"):
        scored("mine.py:unseeded", out="unseeded")
    with (
        monkeypatch.context() as patch,
        pytest.raises(envcore.DataError, match="score differently"),
    ):
        patch.setenv("TORQUE", "0.7")
        scored("mine.py:steady", out="steady")
    assert scored("mine.py:steady", out="steady", episodes=3).reused == 2


@pytest.mark.parametrize(
    ("version", "remedy"), [(5, "Upgrade"), *((one, "Restore") for one in ("2", 2.0, 0, None))]
)
def test_only_a_newer_format_asks_for_an_upgrade(tmp_path, version, remedy):
    envcore.evaluate("CartPole-v1", "random", episodes=1, out=tmp_path)
    file = tmp_path / "settings.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "format_version": version}))
    with pytest.raises(envcore.DataError, match=remedy):
        envcore.evaluate("CartPole-v1", "random", episodes=1, out=tmp_path)
