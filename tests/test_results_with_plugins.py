"""Groups, trajectories and reports, on the real simulators."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import envcore
from envcore.evaluation.selecting import select_ids

pytestmark = pytest.mark.slow


def test_plugins_declare_groups_and_a_pattern_leaves_out_what_is_no_task():
    from mujoco_playground import dm_control_suite, locomotion, manipulation

    assert len(select_ids("playground/*")) == 54
    for family in (dm_control_suite, locomotion, manipulation):
        ids = select_ids(f"playground/@{family.__name__.rpartition('.')[2]}")
        assert set(ids) == {f"playground/{name}-v0" for name in family.ALL_ENVS}
    groups = ("easy", "medium", "hard", "very_hard", "MT10")
    assert [len(select_ids(f"metaworld/@{one}")) for one in groups] == [28, 11, 6, 5, 10]


def test_a_robots_has_its_joints_and_its_row_what_was_drawn(tmp_path):
    env_id, options = "playground/Go1JoystickFlatTerrain-v0", {"use_domain_randomization": True}
    given = {"episodes": 2, "max_steps": 5, "action_delay": 1, "options": options}
    rows = envcore.evaluate(env_id, out=tmp_path, trajectories=True, **given).episodes
    stored = [envcore.load_trajectory(tmp_path, seed) for seed in (0, 1)]
    envs = envcore.make_vec(env_id, 2, autoreset_mode="Disabled", **options)
    envs.reset(seed=0)
    rewards = [envs.step(step)[1] for step in np.stack([one["actions"] for one in stored], 1)]
    assert_array_equal(np.transpose(rewards), [one["rewards"] for one in stored])
    assert (stored[0]["qpos"].shape, stored[0]["qvel"].shape) == ((6, 19), (6, 18))
    seen = stored[0]["observations"]["privileged_state"][:, 75:87]  # the joints' true speeds
    assert_allclose(stored[0]["qvel"][:, 6:], seen, atol=1e-6)
    masses = np.array([row["variation"]["body_mass"] for row in rows], np.float32)
    assert_array_equal(masses, envs.unwrapped.batch.carry.params["body_mass"])
    assert not np.array_equal(*masses)


def test_a_report_has_each_films_curves_and_no_episode_twice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = {"max_steps": 4, "videos": 1, "out": "a", "record": ["coverage"]}
    for episodes in (2, 3):  # the first film is then an earlier run's
        envcore.evaluate("pusht/PushT-v0", episodes=episodes, **given)
    page = Path("a/report.html").read_text()
    assert (
        page.count("<video") == page.count(">coverage</text>") == len(list(Path("a").glob("*.mp4")))
    )
    assert page.index("<video") < page.index("<table") and "http" not in page
    best, worst = (re.findall(r"<tr><td>(\d)</td>", part) for part in page.split("Worst episodes"))
    assert len(best) == len(worst) == 1 and best != worst
