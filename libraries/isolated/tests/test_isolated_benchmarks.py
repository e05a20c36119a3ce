"""Other people's benchmarks, each as one suite."""

import json
from pathlib import Path

import processes
import pytest

import envcore
from envcore.isolated import Simulator

pytestmark = [pytest.mark.long, pytest.mark.posix]

ID, LOOP = "isolated/Env-v0", Path(__file__).parent / "data/ogbench_loop.py"
OGBENCH = ["ogbench==1.2.2"]


def test_ogbenchs_tasks_score_as_in_a_plain_loop():
    python = Simulator("ogbench", LOOP, OGBENCH).interpreter()
    theirs = json.loads(processes.run(python, "-I", LOOP, env={"MUJOCO_GL": "disable"}).stdout)
    options = {"id": "ogbench:pointmaze-medium-v0", "requires": OGBENCH}
    given = {"tasks": {"reset.task_id": range(1, 6)}, "episodes": 4, "num_envs": 3}
    tasks = envcore.evaluate_suite(ID, f"{LOOP}:make", options=options, **given).tasks
    ours = {t: [[row["success"], row["length"]] for row in tasks[t].episodes] for t in tasks}
    assert ours == theirs and 0 < sum(row[0] for rows in ours.values() for row in rows) < 20


def test_the_goals_of_ogbenchs_cubes_need_unseeded():
    def make(envs):
        return lambda obs, info: 0 * info["goal"][:, :5]

    given = {"options": {"id": "ogbench:cube-single-v0", "requires": OGBENCH}, "episodes": 1}
    with pytest.raises(envcore.OptionError, match=r"a different .*goal .*--unseeded"):
        envcore.evaluate(ID, make, **given)
    assert envcore.evaluate(ID, make, unseeded=True, **given).episodes[0]["length"] == 200


def test_fetchs_four_tasks_give_one_table():
    names = ("Reach", "Push", "Slide", "PickAndPlace")
    ids = [f"gymnasium_robotics:Fetch{name}-v4" for name in names]
    options = {"requires": ["gymnasium-robotics==1.4.2", "mujoco==3.3.0"]}
    result = envcore.evaluate_suite(ID, tasks={"option.id": ids}, options=options, episodes=2)
    assert list(result.summary["tasks"]) == ids and result.summary["metric"] == "success"
