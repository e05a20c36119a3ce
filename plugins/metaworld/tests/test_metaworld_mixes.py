"""The batches that mix tasks, and the options with which their policies are scored."""

from pathlib import Path

import numpy as np
import processes
import pytest
from numpy.testing import assert_array_equal

import envcore
from envcore.evaluation.selecting import select_ids
from envcore.toolkit.mujoco_drawing.gl import variables_for_drawing
from envcore.toolkit.spares import keeping_spares
from envcore_metaworld.envs import SIMULATOR
from envcore_metaworld.tasks import NAMES

pytestmark = [pytest.mark.posix, pytest.mark.slow]

REACH = "metaworld/Reach-v3"


@pytest.mark.long
@pytest.mark.parametrize("benchmark", ["MT10", "MT50"])
def test_a_mix_and_a_chosen_picture_equal_upstreams_bit_for_bit(benchmark, tmp_path):
    python, script = SIMULATOR.interpreter(), Path(__file__).parent / "data/upstream_mix.py"
    words = [python, "-I", script, tmp_path / "theirs.npz", benchmark, 500]
    processes.run(*words, env=variables_for_drawing(python), timeout=3600)
    theirs = dict(np.load(tmp_path / "theirs.npz"))
    envs = envcore.make_vec(f"metaworld/{benchmark}-v3", len(theirs["names"]))
    first, info = envs.reset(seed=0)
    states, *outcomes, _ = zip(*map(envs.step, theirs["actions"]), strict=True)
    envs.close()
    assert [NAMES[one] for one in info["task"]] == theirs["names"].tolist()
    assert_array_equal([first, *states[:-1]], theirs["states"][:-1])  # upstream has restarted
    for name, ours in zip(("rewards", "terminated", "truncated"), outcomes, strict=True):
        assert_array_equal(ours, theirs[name])
    picture = {"obs_type": "pixels", "camera": "topview", "width": 64, "height": 48}
    with envcore.make(info["task"][0], goals=benchmark, goal_index=7, **picture) as env:
        env.reset(seed=0)
        assert_array_equal(env.step(theirs["actions"][0, 0])[0]["pixels"], theirs["picture"])


def test_a_single_task_shows_what_its_env_in_the_mix_does():
    with keeping_spares():
        envs = envcore.make_vec("metaworld/MT10-v3", 12)
        envs.reset(seed=0)
        obs, rewards, *_, info = envs.step(np.ones((12, 4)))
        envs.close()
        assert_array_equal(obs[:, 39:], np.eye(10)[np.arange(12) % 10])
        assert info["task"][[0, 3, 10]].tolist() == [REACH, "metaworld/DoorOpen-v3", REACH]
        for index in (3, 11):
            with envcore.make(info["task"][index], goals="MT10", one_hot=True) as env:
                env.reset(seed=index)
                own, reward, *_ = env.step(np.ones(4))
            assert_array_equal([*own, reward], [*obs[index], rewards[index]])


def test_a_goal_can_be_fixed_or_hidden_and_the_expert_reads_past_a_one_hot():
    def first(seed, **options):
        with envcore.make(REACH, goals="MT10", **options) as env:
            return env.reset(seed=seed)[0]

    with keeping_spares():
        usual, hidden = first(7), first(7, goal_visible=False)
        assert_array_equal(first(20, goal_index=7), usual)
        assert_array_equal(hidden, [*usual[:36], 0, 0, 0])
        options = {"goals": "MT10", "one_hot": True}
        rows = envcore.evaluate(REACH, "envcore_metaworld:expert", episodes=2, options=options)
    assert usual[36:].all() and all(row["success"] for row in rows.episodes)


@pytest.mark.parametrize(("options", "size"), [({}, (240, 240)), ({"width": 64}, (64, 480))])
def test_films_are_small_unless_a_size_is_chosen_and_their_progress_shows(
    options, size, tmp_path, capsys
):
    from PIL import Image

    given = {"episodes": 1, "max_steps": 2, "progress": True, "options": options}
    envcore.evaluate(REACH, video=tmp_path / "a.gif", **given)
    assert Image.open(tmp_path / "a.gif").size == size and "3frame" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: envcore.make("metaworld/MT10-v3"), "is a batch"),
        (lambda: envcore.make_vec("metaworld/MT10-v3", 10, goals="MT50"), "the goals of MT10"),
        (lambda: envcore.evaluate("metaworld/MT10-v3"), "run metaworld/@MT10 --option goals=MT10"),
        (lambda: envcore.make(REACH, one_hot=True), "one_hot means nothing without goals"),
        (lambda: envcore.make(REACH, goal_index=0), "goal_index means nothing without goals"),
        (lambda: envcore.make(REACH, goals="MT1", goal_index=50), "goal_index must be"),
        (lambda: envcore.make(REACH, camera="top"), "camera must be one of"),
    ],
)
def test_what_has_no_meaning_is_refused(attempt, words):
    with pytest.raises(envcore.OptionError, match=words):
        attempt()


def test_patterns_skip_the_mixes():
    assert select_ids("metaworld/*") == list(NAMES)
