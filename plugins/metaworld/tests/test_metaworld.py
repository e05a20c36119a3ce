"""Our tasks against Meta-World itself, on the versions that it pins."""

from pathlib import Path

import numpy as np
import processes
import pytest
from numpy.testing import assert_array_equal

import envcore
from envcore.toolkit.mujoco_drawing.gl import variables_for_drawing
from envcore.toolkit.spares import keeping_spares
from envcore_metaworld.envs import SIMULATOR
from envcore_metaworld.tasks import MT10, NAMES

pytestmark = [pytest.mark.posix, pytest.mark.slow]

PICK, DOOR, SEED = "metaworld/PickPlace-v3", "metaworld/DoorOpen-v3", 1053
REACH, EXPERT = "metaworld/Reach-v3", "envcore_metaworld:expert"


def upstreams(folder, mode, ids):
    python, script = SIMULATOR.interpreter(), Path(__file__).parent / "data/upstream_episodes.py"
    words = [python, "-I", script, folder / "theirs.npz", mode, *map(NAMES.get, ids)]
    processes.run(*words, env=variables_for_drawing(python, mode == "pixels"), timeout=3600)
    stored = np.load(folder / "theirs.npz")
    parts = ("states", "actions", "rewards", "infos", "frames")
    return {one: {part: stored[f"{NAMES[one]} {part}"] for part in parts} for one in ids}


@pytest.mark.parametrize(
    ("goals", "ids"),
    [
        ("drawn", [PICK, DOOR]),
        pytest.param("drawn", list(NAMES), marks=pytest.mark.long),
        ("MT1", [PICK]),
        pytest.param("MT10", sorted(MT10), marks=pytest.mark.long),
        pytest.param("MT50", list(NAMES), marks=pytest.mark.long),
    ],
)
def test_episodes_equal_upstreams_bit_for_bit(goals, ids, tmp_path):
    with keeping_spares():
        for env_id, theirs in upstreams(tmp_path, goals, ids).items():
            with envcore.make(env_id, goals=goals) as env:
                env.reset(seed=7), env.step(np.ones(4))  # a used env equals a fresh one
                first = env.reset(seed=SEED)[0]
                states, rewards, ended, _, infos = zip(
                    *map(env.step, theirs["actions"]), strict=True
                )
            assert_array_equal([first, *states], theirs["states"], env_id)
            assert_array_equal(rewards, theirs["rewards"], env_id)
            successes = [info.pop("is_success") for info in infos]
            assert_array_equal(
                [[i[key] for key in sorted(i)] for i in infos], theirs["infos"], env_id
            )
            assert list(ended) == successes


def test_pictures_are_lerobots_also_after_the_worker_has_drawn_another_task(tmp_path):
    theirs, options = upstreams(tmp_path, "pixels", [PICK])[PICK], {"obs_type": "pixels_agent_pos"}
    with keeping_spares():
        with envcore.make(DOOR, **options) as other:
            other.reset(seed=0)
        envs = envcore.make_vec(PICK, 2, num_workers=1, **options)
        seen = [envs.reset(seed=[0, SEED])[0], envs.step([theirs["actions"][0]] * 2)[0]]
        envs.close()
    assert_array_equal([obs["pixels"][1] for obs in seen], theirs["frames"])
    assert_array_equal([obs["agent_pos"][1] for obs in seen], theirs["states"][:2, :4])


def test_a_seed_decides_its_episode_beside_another_mujoco():
    import mujoco

    one = envcore.evaluate(DOOR, EXPERT, episodes=4, options={"num_workers": 2})
    other = envcore.evaluate(DOOR, EXPERT, episodes=4, num_envs=1)
    assert one.episodes == other.episodes and all(row["success"] for row in one.episodes)
    assert one.summary["worker_versions"]["mujoco"] == "3.3.0" != mujoco.__version__


@pytest.mark.long
def test_the_experts_solve_nearly_all():
    with keeping_spares():
        rows = [row for one in NAMES for row in envcore.evaluate(one, EXPERT, episodes=10).episodes]
    assert sum(row["success"] for row in rows) == 495  # as they do on upstream's own envs


def test_an_episode_ends_at_success_unless_it_is_told_to_go_on_and_goals_repeat():
    given = {"episodes": 2, "seed": 49, "options": {"goals": "MT10"}}
    ended = envcore.evaluate(REACH, EXPERT, **given)
    given["options"]["terminate_on_success"] = False
    whole = envcore.evaluate(REACH, EXPERT, **given)
    assert [row["length"] for row in whole.episodes] == [500, 500]
    assert all(row["success"] and row["length"] < 100 for row in ended.episodes)
    assert ended.summary["num_starts"] == 50


@pytest.mark.long
def test_the_experts_return_is_that_of_upstreams_evaluation():
    python, script = SIMULATOR.interpreter(), Path(__file__).parent / "data/upstream_evaluation.py"
    theirs = processes.run(python, "-I", script, env=variables_for_drawing(python, False)).stdout
    ours = envcore.evaluate(REACH, EXPERT, episodes=100, options={"goals": "MT1"}).summary
    assert ours["metrics"]["return"]["mean"] == pytest.approx(float(theirs), rel=1e-9)
    assert ours["draws"] == 50


@pytest.mark.parametrize(
    ("env_id", "goals", "words"),
    [("metaworld/Soccer-v3", "MT10", "not in MT10"), (REACH, "benchmark", 'meant goals="MT50"')],
)
def test_goals_that_a_task_lacks_are_refused(env_id, goals, words):
    with pytest.raises(envcore.OptionError, match=words):
        envcore.make(env_id, goals=goals)


def test_the_expert_needs_its_own_task():
    with pytest.raises(envcore.PolicyError, match="metaworld/ id"):
        envcore.evaluate("CartPole-v1", EXPERT)
