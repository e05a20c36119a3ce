"""`model=` and `model_scale=`."""

import copy
import json

import jax
import mujoco
import numpy as np
import own_tasks
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from own_tasks import Puck

import envcore
from envcore.cli.main import main
from envcore_playground import upstream
from envcore_playground.settings import TaskOptions

pytestmark = pytest.mark.slow

GO1, G1 = "Go1JoystickFlatTerrain", "G1JoystickFlatTerrain"


def load(task, **options):
    return upstream.load(task, TaskOptions(**{"impl": "mujoco", **options}), jax.devices("cpu")[0])


def test_a_step_equals_mj_step_on_a_model_with_the_same_edits():
    stock = load(GO1).env
    model = copy.copy(stock.mj_model)
    model.body("trunk").mass, model.geom("floor").friction = 8, [0.3, 0.005, 0.0001]
    model.opt.gravity, model.body_mass[:] = [0, 0, -3.7], model.body_mass * 1.2
    model.joint("FR_hip_joint").armature[:] *= 2
    mujoco.mj_setConst(model, data := mujoco.MjData(model))
    values = {"body_mass.trunk": 8, "geom_friction.floor": [0.3, 0.005, 0.0001]}
    env, task, _ = load(
        GO1,
        model={**values, "opt": {"gravity": [0, 0, -3.7]}},
        model_scale={"body_mass": 1.2, "dof_armature.FR_hip_joint": 2},
    )
    state, step = jax.jit(task.reset)(jax.random.PRNGKey(0)), jax.jit(task.step)
    for action in np.random.default_rng(0).uniform(-1, 1, (20, 12)).astype(np.float32):
        for name in ("qpos", "qvel", "qacc_warmstart"):
            getattr(data, name)[:] = getattr(state.data, name)
        state = step(state, action)
        data.ctrl = state.data.ctrl
        mujoco.mj_step(model, data, env.n_substeps)
        assert_array_equal(state.data.qvel, data.qvel.astype(np.float32))
    assert data.ncon and env._torso_mass == model.body("trunk").subtreemass
    assert_array_equal(env.mj_model.body_inertia, stock.mj_model.body_inertia)
    assert load(GO1).env.mj_model.body("trunk").mass == pytest.approx(5.204)


@pytest.mark.parametrize("impl", ["mujoco", "jax"])
def test_equals_a_task_whose_xml_was_edited(impl):
    xml = own_tasks.XML
    for old, new in [('mass="1"', 'mass="2.5"'), ('"0.5"/>', '"1"/>'), ('"20"', '"35"')]:
        xml = xml.replace(old, new)
    values = {"body_mass.puck": 2.5, "geom_friction.floor": [1, 0.005, 0.0001]}
    changes = {"model": {**values, "actuator_gainprm.push": 35}, "model_scale": {"dof_damping": 2}}
    ours, theirs = (
        envcore.make("playground/Custom-v0", impl=impl, **options)
        for options in ({"task": Puck, **changes}, {"task": type("Edited", (Puck,), {"xml": xml})})
    )
    ours.reset(seed=0), theirs.reset(seed=0)
    for _ in range(10):
        found, expected = ours.step([1]), theirs.step([1])
        assert_allclose([*found[0], found[1]], [*expected[0], expected[1]], rtol=1e-6)


def test_it_comes_after_the_tasks_own_edits_and_reaches_warp():
    model = load(own_tasks.EditsOnlyMjx, model_scale={"body_mass.puck": 2}).env.mjx_model
    assert model.body_mass[2] == 6 and model.opt.gravity.tolist() == [2, 0, -5]
    model = load(Puck, impl="warp", model={"body_mass.puck": 4}).env.mjx_model
    assert model.impl.value == "warp" and model.body_mass.ravel()[2] == 4


SLIPPERY = [0.05, 0.005, 0.0001]


@pytest.mark.parametrize(
    ("task", "option", "change", "message"),
    [
        (Puck, "model", {"body_mas.puck": 1}, "Did you mean 'body_mass'"),
        (Puck, "model", {"body_mass.puk": 1}, "Did you mean 'puck'"),
        (Puck, "model", {"opt.timestep": 0.01}, "sim_dt"),
        (Puck, "model", {"body_mass.puck": -1}, "cannot be negative"),
        (Puck, "model_scale", {"body_mass": -1}, "cannot be negative"),
        (Puck, "model", {"body_mass.puck": 0}, "above 0"),
        (Puck, "model", {"body_mass.puck": float("nan")}, "finite"),
        (Puck, "model", {"body_mass.puck": "8"}, "must be numbers"),
        (Puck, "model", {"body_mass.puck": [1, 2]}, "shape"),
        (Puck, "model", {"geom_friction.floor": [0.3] * 4}, r"shape \(3,\)"),
        (Puck, "model", {"body_inertia.puck": [1, 1, 5]}, "sum of the other two"),
        (Puck, "model", {"jnt_limited.x": True}, "from low to high"),
        (Puck, "model", [1], "must be a dict"),
        (Puck, "model", {"body_mass.post": 2}, "fixed to the world"),
        (Puck, "model", {"geom_friction.puck": SLIPPERY}, "larger .* geom_friction.floor"),
        (Puck, "model", {"geom_friction.floor": [0.5, 1, 1]}, "only the first 1"),
        (Puck, "model", {"actuator_forcerange.push": [-1, 1]}, "actuator_forcelimited"),
        (Puck, "model", {"opt.wind": [1, 0, 0]}, "opt.density"),
        (Puck, "model", {"tendon_damping": 1}, "no tendon"),
        (Puck, "model_scale", {"dof_armature": 2}, "no factor changes"),
        ("CartpoleBalance", "model_scale", {"geom_friction": 2}, "disables contact"),
        (G1, "model", {"geom_friction.floor": SLIPPERY}, "pair_friction.left_foot_floor"),
        (G1, "model_scale", {"geom_friction": 0.5}, "pair_friction.left_foot_floor"),
        (G1, "model_scale", {"pair_friction.left_hand_thigh": 0.5}, "condim is 1"),
        (GO1, "model", {"geom_friction.FR": SLIPPERY}, "priority. Change geom_friction.floor"),
    ],
)
def test_a_bad_or_idle_change_is_refused(task, option, change, message):
    with pytest.raises(envcore.OptionError, match=message):
        load(task, **{option: change})


def test_changes_that_act_only_together_and_a_baseline_are_allowed():
    both = {"geom_friction.puck": SLIPPERY, "geom_friction.floor": SLIPPERY}
    limit = {"actuator_forcerange.push": [-1, 1], "actuator_forcelimited.push": True}
    model = load(Puck, model=both | limit, model_scale={"dof_armature": 1}).env.mj_model
    assert model.geom("puck").friction[0] == 0.05 and model.actuator_forcelimited[0]


def test_a_randomizer_starts_from_the_changed_model_and_must_not_overwrite_it():
    keys = jax.random.PRNGKey(0)[None]
    plain = load(Puck, randomizer=own_tasks.heavier).task.randomize(keys)
    with pytest.raises(envcore.OptionError, match=r"overwrites .* opt\.gravity"):
        load(Puck, randomizer=own_tasks.heavier, model={"opt.gravity": [0, 0, -3]})
    changed = load(Puck, randomizer=own_tasks.heavier, model={"body_mass.puck": 2})
    assert changed.task.randomize(keys)["body_mass"][0, 2] == 2 * plain["body_mass"][0, 2]


def test_a_dotted_option_is_swept_with_no_warning_of_other_settings(tmp_path, capsys):
    options = ["impl=mujoco", "config_overrides.episode_length=30", "model.body_mass.pole_1=0.2"]
    words = [word for option in options for word in ("--option", option)]
    sweep = ["--sweep", "option.model.body_mass.cart=1,8", "--out", str(tmp_path), "--json"]
    assert main(["run", "playground/CartpoleBalance-v0", "--episodes=3", *words, *sweep]) == 0
    assert "differ from" not in "".join(capsys.readouterr())
    light, heavy = (
        json.loads(file.read_text()) for file in sorted(tmp_path.glob("*/summary.json"))
    )
    assert heavy["options"]["model"] == {"body_mass.pole_1": 0.2, "body_mass.cart": 8}
    assert heavy["metrics"]["length"]["mean"] == 30
    assert heavy["metrics"]["return"]["mean"] != light["metrics"]["return"]["mean"]
