"""Envs in workers: their numbers, their failures, and what they leave behind."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import processes
import pytest
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import envcore
from envcore.isolated import Simulator
from envcore.isolated.worker.wire import Wire

pytestmark = pytest.mark.posix

ID, WALK = "isolated/Env-v0", {"id": "odd_envs:Walk-v0", "python": sys.executable}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


LEAVES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(),
    st.binary(),
    st.complex_numbers(),
    arrays.arrays(float, 3).map(np.ma.masked_invalid),
    st.just(np.ma.masked),
    arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)),
    arrays.scalar_dtypes().flatmap(arrays.from_dtype),
)
VALUES = st.recursive(
    LEAVES, lambda v: st.lists(v) | st.tuples(v, v) | st.dictionaries(st.text() | st.integers(), v)
)


@given(st.lists(VALUES, max_size=3))
def test_values_arrive_as_they_were_sent(values):
    memory, (one, other) = os.memfd_create("test"), socket.socketpair()
    sender, receiver = Wire(one, memory), Wire(other, os.dup(memory))
    for value in values:
        sender.send(value, 10)
        assert repr(receiver.receive(10)) == repr(value)
        sender, receiver = receiver, sender
    sender.close(), receiver.close()


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("workers", [1, 3])
def test_a_batch_equals_gymnasiums_own(workers, mode):
    ours = envcore.make_vec(ID, 4, **WALK, num_workers=workers, autoreset_mode=mode)
    theirs = envcore.make_vec(WALK["id"], 4, autoreset_mode=mode)
    assert ours.observation_space == theirs.observation_space
    assert data_equivalence(ours.reset(seed=5)[0], theirs.reset(seed=5)[0], exact=True)
    for _ in range(20):
        assert repr(ours.step([0] * 4)) == repr(theirs.step([0] * 4))
    assert len(set(ours.get_attr("pid"))) == workers
    ours.set_attr("gain", [0, 0, 0, 0])
    assert not ours.step([0] * 4)[1].any()
    ours.close()


def test_an_env_that_is_left_alone_goes_on_where_it_was():
    envs = envcore.make_vec(ID, 2, **WALK, num_workers=1, autoreset_mode="Disabled")
    envs.reset(seed=[3, 3])
    first, second = np.array([True, False]), np.array([False, True])
    _, early, _, _, info = envs.step_some([0, 0], first, first)
    obs, late, *_ = envs.step_some([0, 0], second, second)
    envs.close()
    assert early[0] == late[1] != 0 == early[1] == late[0] and np.array_equal(*obs["place"])
    assert info["_small"].tolist() == [True, False]


def test_an_info_keeps_its_types_and_the_limit_can_be_raised():
    theirs = envcore.make(WALK["id"], max_episode_steps=9)
    with envcore.make(ID, **WALK, max_episode_steps=9) as ours:
        given = {"seed": 1, "options": {"level": (1, np.float16(2))}}
        assert repr(ours.reset(**given)[1]) == repr(theirs.reset(**given)[1])
        for _ in range(9):
            assert repr(ours.step(0)[2:]) == repr(theirs.step(0)[2:])


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (1, envcore.SimulatorError, "(?s)SIGABRT.*last words"),
        (2, envcore.WaitTimeoutError, "(?s)no answer in 5 s.*about to hang"),
        (3, envcore.SimulatorError, "Env 1 .* KeyError: 'no such move' .odd_envs.py"),
    ],
)
def test_a_failure_is_named_and_reset_recovers(action, error, words, capfd):
    envs = envcore.make_vec(ID, 2, **WALK, num_workers=2, timeout=5 if action == 2 else 600)
    first, pids = envs.reset(seed=0)[0]["place"], envs.get_attr("pid")
    with pytest.raises(error, match=words):
        envs.step([0, action])
    with pytest.raises(envcore.ResetNeededError):
        envs.step([0, 0])
    assert np.array_equal(envs.reset(seed=0)[0]["place"], first)
    pids += envs.get_attr("pid")
    envs.close()
    assert not any(map(is_running, pids))
    assert capfd.readouterr().out == ""


def test_a_bad_action_leaves_the_episode_as_it_was():
    theirs = envcore.make(WALK["id"])
    with envcore.make(ID, **WALK) as env:
        env.reset(seed=0), theirs.reset(seed=0)
        with pytest.raises(envcore.ActionError):
            env.step(9)
        assert env.step(0)[1] == theirs.step(0)[1]


def test_a_killed_owner_leaves_no_process_and_no_shared_memory():
    before = set(Path("/dev/shm").glob("*envcore*"))
    code = f"""import envcore
env = envcore.make({ID!r}, **{WALK!r}); env.reset()
print(env.unwrapped.call("pid"), env.unwrapped.call("start_a_child"), flush=True); env.step(2)"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with processes.started(sys.executable, "-c", code, **pipes) as owner:
        pids = owner.stdout.readline().split()
        assert "about to hang" in owner.stderr.readline() and all(map(is_running, pids))
        owner.send_signal(signal.SIGKILL)
        processes.wait_until(lambda: not any(map(is_running, pids)))
    assert set(Path("/dev/shm").glob("*envcore*")) == before


def test_children_in_sessions_of_their_own_end_with_the_env():
    with envcore.make(ID, **WALK) as env:
        pids = [env.unwrapped.call("start_a_child", True), env.unwrapped.call("start_a_daemon")]
        assert all(map(is_running, pids))
    assert not any(map(is_running, pids))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("as it is made", '(?s)AssertionError.*in __init__.*assert fault != "as it is made"'),
        ("as it starts", '(?s)AssertionError.*in reset.*assert self.fault != "as it starts"'),
        ("space", r"observation\['mission'\] is a Mission.*FilterObservation"),
        ("reward", r"reward is a vector of shape \(2,\).*LinearReward"),
    ],
)
def test_an_error_shows_its_cause(fault, words):
    options = {**WALK, "id": "odd_envs:Unfit-v0", "kwargs": {"fault": fault}}
    with pytest.raises(envcore.EnvcoreError, match=words), envcore.make(ID, **options) as env:
        env.reset(), env.step(0)


def test_no_secret_of_the_env_is_shown():
    with pytest.raises(envcore.OptionError, match="unexpected keyword") as caught:
        envcore.make(ID, **WALK, kwargs={"api_key": "SECRET1", "url": "ws://me:SECRET2@h"})
    assert "SECRET" not in str(caught.value)


LATE_REWARD = """
import gymnasium
from odd_envs import Walk
{at_import}
class Late(Walk):
    def step(self, action):
        self.steps = getattr(self, "steps", 0) + 1
        {in_step}
        return self.observation(), pay.LAST * (self.steps % 20 == 0), False, False, {{}}
gymnasium.register("Late-v0", Late, max_episode_steps=20)
"""


@pytest.mark.slow
@pytest.mark.parametrize("is_isolated", [True, False])
@pytest.mark.parametrize("when", ["at_import", "in_step"])
def test_an_edit_of_a_module_that_the_env_imports_is_never_mixed_in(site, when, is_isolated):
    parts = {"at_import": "", "in_step": "", when: "from rules import pay"}
    (site.folder / "late.py").write_text(LATE_REWARD.format(**parts))
    (site.folder / "rules").mkdir()
    (site.folder / "rules/pay.py").write_text("LAST = 1")
    site.variables["ENVCORE_DISABLE_PLUGINS"] = "brax,playground,carla,pusht,policies"
    words = [ID, "--option=id=late:Late-v0", f"--option=python={sys.executable}"]
    run = ["run", *(words if is_isolated else ["late:Late-v0"]), "--num-envs=1"]
    site.envcore(*run, "--out=a", "--episodes=1", exits=0)
    assert "reused: 1" in site.envcore(*run, "--out=a", "--episodes=2", exits=0).stdout
    (site.folder / "rules/pay.py").write_text("LAST = 100")
    refusal = site.envcore(*run, "--out=a", "--episodes=3", exits=1).stderr
    assert ("pay.py, which its env uses" if is_isolated else "score differently") in refusal
    site.envcore(*run, "--out=b", "--episodes=2", exits=0)
    assert "differ from those of a" in site.envcore("compare", "a", "b", exits=0).stdout
    assert "pools runs" in site.envcore("compare", "both=a,b", "a", exits=1).stderr


@pytest.mark.parametrize("randomness", ["global", "shared", "forgets to seed"])
def test_a_run_scores_each_seed_as_a_lone_env_would(randomness, tmp_path):
    (file := tmp_path / "still.py").write_text("def make(e): return lambda _: [0] * e.num_envs")
    kwargs, given = {"randomness": randomness}, {"policy": f"{file}:make", "episodes": 4}
    ours = envcore.evaluate(ID, options={**WALK, "kwargs": kwargs, "num_workers": 2}, **given)
    alone = envcore.evaluate(WALK["id"], options=kwargs, num_envs=1, **given)
    assert ours.episodes == alone.episodes


def test_a_run_passes_reset_options_and_the_info_through_the_workers():
    seen = []

    def make(envs):
        return lambda obs, info: seen.extend(info["options"]["level"]) or [0] * envs.num_envs

    given = {"episodes": 3, "num_envs": 2, "max_steps": 2, "reset_options": {"level": 4}}
    envcore.evaluate(ID, make, options={**WALK, "kwargs": {"randomness": "global"}}, **given)
    assert len(seen) >= 4 and set(seen) == {4}


def test_a_run_refuses_an_id_that_ignores_its_seed():
    with pytest.raises(envcore.OptionError, match="does not follow from its seed"):
        envcore.evaluate(ID, options={**WALK, "kwargs": {"randomness": "unseeded"}})


def test_a_folder_is_not_resumed_under_other_versions(tmp_path):
    given = {"options": {"id": "CartPole-v1", "python": sys.executable}, "out": tmp_path}
    summary = envcore.evaluate(ID, episodes=2, **given).summary
    assert summary["worker_versions"]["numpy"] == np.__version__
    stored = json.loads((file := tmp_path / "settings.json").read_text())
    stored["worker_versions"]["numpy"] = "1.0"
    file.write_text(json.dumps(stored))
    with pytest.raises(envcore.DataError, match=r"workers with numpy 1\.0"):
        envcore.evaluate(ID, episodes=3, **given)
    assert envcore.evaluate(ID, episodes=3, resume_unchecked=True, **given).reused == 2


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({}, envcore.OptionError, "needs the option id"),
        ({**WALK, "python": "/no/python"}, envcore.OptionError, "environment that exists"),
        ({**WALK, "id": "absent:A-v0"}, envcore.SetupError, "No module named 'absent'"),
        ({**WALK, "id": "Walk-v0"}, envcore.OptionError, "id=MODULE:Walk-v0"),
        ({**WALK, "id": "odd_envs:Run-v0"}, envcore.OptionError, "odd_envs.py, did not register"),
        ({**WALK, "kwargs": {"colour": 1}}, envcore.OptionError, "colour"),
        ({**WALK, "kwargs": {"randomness": object()}}, envcore.OptionError, "cannot be sent"),
        ({"id": "A-v0", "requires": ["--index-url=x"]}, envcore.OptionError, "takes requirements"),
    ],
)
def test_bad_options_are_named(options, error, words):
    with pytest.raises(error, match=words):
        envcore.make(ID, **options)


def test_windows_is_refused_by_name(monkeypatch):
    simulator = Simulator("walk", Path("maker.py"), ["numpy"])
    with pytest.raises(envcore.SetupError, match="Windows"), monkeypatch.context() as patch:
        patch.setattr(os, "name", "nt")
        simulator.interpreter()
