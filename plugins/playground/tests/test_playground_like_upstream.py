"""A task runs as it does under upstream's wrappers, and a setting holds or is refused."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from own_tasks import XML, Puck

import envcore
from envcore.jax_batch import wrap_for_training

pytestmark = pytest.mark.slow

CUSTOM, CARTPOLE = "playground/Custom-v0", "playground/CartpoleBalance-v0"
GO1, G1 = "playground/Go1JoystickFlatTerrain-v0", "playground/G1JoystickFlatTerrain-v0"
LEVEL, KEYS = "AutoResetWrapper_preserve_info", jax.random.split(jax.random.PRNGKey(0), 2)


class Counts(Puck):
    """Pays its action, and reports what it is told. Its curriculum counts every step."""

    def reset(self, rng):
        metrics = dict.fromkeys(["steps", "level"], jnp.zeros(()))
        return super().reset(rng).replace(metrics=metrics, info={LEVEL: {"n": jnp.zeros(())}})

    def step(self, state, action):
        level = state.info[LEVEL]["n"]
        metrics = {"steps": state.info["steps"], "level": level}
        info = {**state.info, LEVEL: {"n": level + 1}}
        return super().step(state, action).replace(reward=action[0], metrics=metrics, info=info)


def test_a_task_gets_its_action_its_steps_and_its_curriculum():
    envs = envcore.make_vec(
        CUSTOM, 2, task=Counts, impl="mujoco", max_episode_steps=3, autoreset_mode="SameStep"
    )
    for _ in range(2):  # a seed begins the curriculum anew
        envs.reset(seed=0)
        steps = [envs.step([[5], [-5]]) for _ in range(5)]
        infos = [info.get("final_info", info) for *_, info in steps]
        assert [info["steps"][0] for info in infos] == [0, 1, 2, 0, 1]
        assert [info["level"][0] for info in infos] == [0, 1, 2, 3, 4]
        assert steps[0][1].tolist() == [5, -5]
    envs.set_attr("clip_actions", True)
    assert envs.step([[5], [-5]])[1].tolist() == [1, -1]
    assert envs.rollout([[[5], [-5]]])[1].tolist() == [[1, -1]]


def test_so_it_does_for_a_trainer_which_may_write_them():
    batch = wrap_for_training(envcore.make_jax(CUSTOM, task=Counts, impl="mujoco"), 3)
    state, step, seen = jax.jit(batch.reset)(KEYS), jax.jit(batch.step), []
    state.info["steps"], state.info[LEVEL] = jnp.array([0.0, 2]), {"n": jnp.array([0.0, 10])}
    for _ in range(4):
        state = step(state, jnp.full((2, 1), 5.0))
        seen.append([state.metrics["steps"], state.info["time_out"], state.info[LEVEL]["n"]])
    assert np.transpose(seen, (1, 2, 0)).tolist() == [
        [[0, 1, 2, 0], [2, 0, 1, 2]],
        [[0, 0, 1, 0], [1, 0, 0, 1]],
        [[1, 2, 3, 4], [11, 12, 13, 14]],
    ]
    assert state.reward.tolist() == [5, 5]


def test_only_the_gymnasium_faces_of_a_stock_id_clip():
    unlimited = {"impl": "mujoco", "model": {"actuator_ctrllimited": False}}

    def speed(action, **options):
        env = envcore.make(CARTPOLE, **unlimited, **options)
        env.reset(seed=0)
        return env.step([action])[0][3]

    pure = envcore.make_jax(CARTPOLE, **unlimited)
    obs = jax.jit(lambda key: pure.step(pure.reset(key), 5.0).obs)(jax.random.PRNGKey(0))
    assert speed(5) == speed(1) < speed(5, clip_actions=False) == pytest.approx(obs[3])


@pytest.mark.parametrize(("given", "limit"), [(None, 1500), (1000, 1000), (7, 7), (-1, None)])
def test_gymnasiums_own_functions_follow_the_config_unless_given_a_limit(given, limit):
    options = {"impl": "mujoco", "config_overrides": {"episode_length": 1500}}
    options |= {} if given is None else {"max_episode_steps": given}
    env = gymnasium.make(CARTPOLE, **options)
    assert env.spec.max_episode_steps == gymnasium.make(env.spec).spec.max_episode_steps == limit
    assert gymnasium.make_vec(CARTPOLE, 2, **options).max_episode_steps == limit
    if limit:
        env.reset(seed=0)
        start = env.unwrapped.get_state()
        env.step([0]), env.unwrapped.set_state(start)
        assert [env.step([0])[3] for _ in range(limit)] == [False] * (limit - 1) + [True]


def setting(name, value):
    def randomizer(model, keys):
        first = model.jnt_dofadr[jnp.array([0])]  # as upstream's own randomisers index
        rows = jnp.broadcast_to(value(model, first), (len(keys), *np.shape(value(model, first))))
        axes = jax.tree.map(lambda _: None, model).tree_replace({name: 0})
        return model.tree_replace({name: rows}), axes

    return randomizer


class Sensed(Puck):
    xml = (
        XML.replace('name="post"', 'name="post" mocap="true"')
        .replace("<option", '<option integrator="RK4"')
        .replace("</mujoco>", '<sensor><jointvel joint="x"/></sensor></mujoco>')
    )

    def observe(self, data):
        return jnp.concatenate([data.qvel[:1], data.sensordata, data.xpos[1]])


def first_step(task, impl, **options):
    env = envcore.make(CUSTOM, task=task, impl=impl, **options)
    env.reset(seed=0)
    return env.step([1])[0]


def test_both_engines_move_a_mocap_body_and_sense_the_end_of_an_rk4_step():
    lifted = setting("body_pos", lambda model, _: model.body_pos.at[1, 2].add(0.5))
    on_mjx, on_c = (first_step(Sensed, impl, randomizer=lifted) for impl in ("jax", "mujoco"))
    assert_allclose(on_c, on_mjx, atol=1e-4)
    assert_allclose(on_c[2:], [0, 2, 0.5])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("dof_frictionloss", lambda model, first: model.dof_frictionloss.at[first].set(5)),
        ("dof_dampingpoly", lambda model, _: model.dof_dampingpoly + 5),
        ("opt.viscosity", lambda model, _: model.opt.viscosity + 5),
    ],
)
def test_what_mjx_would_ignore_it_refuses_and_the_c_engine_obeys(name, value):
    randomizer = setting(name, value)
    with pytest.raises(envcore.OptionError, match=f'changes {name}.*impl="mujoco"'):
        envcore.make(CUSTOM, task=Puck, impl="jax", randomizer=randomizer)
    with pytest.raises(envcore.OptionError, match=f"changes {name}"):
        pure = envcore.make_jax(CUSTOM, task=Puck, impl="jax")
        wrap_for_training(pure, randomization_fn=lambda model: randomizer(model, KEYS))
    slowed, free = (first_step(Puck, "mujoco", randomizer=one)[2] for one in (randomizer, None))
    assert slowed < free - 1e-3


def test_air_under_an_integrator_that_mjx_lacks_it_for():
    finger, air = "playground/FingerSpin-v0", {"opt.density": 1000}
    with pytest.raises(envcore.OptionError, match='impl="mujoco"'):
        envcore.make(finger, impl="jax", model=air)
    speeds = []
    for model in (air, None):
        env = envcore.make(finger, impl="mujoco", model=model)
        env.reset(seed=0)
        speeds.append(np.abs([env.step([1, 0])[0][4] for _ in range(3)]).max())
    assert speeds[0] < speeds[1]


def test_a_section_that_is_off_is_not_tuned_in_vain():
    kick = {"pert_config.velocity_kick": [2.0, 5.0]}
    for env_id, overrides in ((GO1, kick), (G1, {"push_config.magnitude_range": [1.0, 2.0]})):
        with pytest.raises(envcore.OptionError, match=r"while p\w+_config.enable is off"):
            envcore.make(env_id, impl="mujoco", config_overrides=overrides)
    pushed = envcore.make(G1, impl="mujoco", config_overrides={"push_config.enable": True})
    assert pushed.unwrapped.task_config["push_config.magnitude_range"][1] > 0


class Served(Puck):
    xml = XML.replace('<general name="push"', '<position name="push" kv="4"').replace(
        "gainprm", "kp"
    )


def test_a_servos_gains_and_a_friction_by_its_first_number():
    def model_with(task=Served, **options):
        return envcore.make(CUSTOM, task=task, impl="mujoco", **options).unwrapped.task.source.model

    stiff = model_with(model_scale={"actuator_kp": 2}, model={"geom_friction.floor": 0.9})
    damped = model_with(model={"actuator_kv.push": 1})
    assert (stiff.actuator_gainprm[0, 0], *stiff.actuator_biasprm[0, :3]) == (40, 0, -40, -4)
    assert (damped.actuator_gainprm[0, 0], *damped.actuator_biasprm[0, :3]) == (20, 0, -20, -1)
    assert_allclose(stiff.geom_friction[0], [0.9, 0.005, 0.0001])
    with pytest.raises(envcore.OptionError, match="no such servo"):
        model_with(Puck, model={"actuator_kp": 2})
