"""`playground/Custom-v0`, and tasks that outsiders publish."""

import functools
import json
import os
import shutil
import warnings
from pathlib import Path

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import own_tasks
import processes
import pytest
from mujoco import mjx
from mujoco_playground import locomotion
from mujoco_playground._src import mjx_env
from mujoco_playground._src.dm_control_suite import hopper
from mujoco_playground._src.locomotion.g1 import joystick as g1
from mujoco_playground._src.locomotion.go1 import base as go1_base
from mujoco_playground._src.locomotion.go1 import joystick as go1
from numpy.testing import assert_allclose, assert_array_equal
from own_tasks import Puck

import envcore
import envcore_playground
from envcore_playground import cli, menagerie

pytestmark = pytest.mark.slow

CUSTOM = "playground/Custom-v0"


def played(env_id=CUSTOM, steps=6, **options):
    """Rows of the observation and the reward."""
    with envcore.make(env_id, **{"impl": "mujoco", **options}) as env:
        rows = [[*env.reset(seed=3)[0], 0]]
        for push in np.linspace(1, -0.5, steps):
            obs, reward, *_ = env.step(np.full(env.action_space.shape, push))
            rows.append([*obs, reward])
    return np.array(rows)


def played_upstream(env, steps=6):
    state, step = jax.jit(env.reset)(jax.random.PRNGKey(3)), jax.jit(env.step)
    rows = [[*state.obs, 0]]
    for push in np.linspace(1, -0.5, steps):
        state = step(state, jnp.full(env.action_size, push))
        rows.append([*state.obs, state.reward])
    return np.array(rows)


def on_mjx(task):
    config = own_tasks.default_config()
    config.impl = "jax"
    return task(config=config)


def test_a_stock_task_in_any_form_equals_its_id():
    expected = played("playground/HopperHop-v0")
    for task in ("HopperHop", functools.partial(hopper.Hopper, hopping=True)):
        assert_array_equal(played(task=task), expected)


def test_a_humanoids_class_has_the_defaults_of_its_id():
    env = envcore_playground.make_env(g1.Joystick, 0, 1, 1, impl="mujoco")[0]
    assert not env.config.push_config.enable and env.max_episode_steps == 1000


def test_a_subclass_with_another_reward_equals_upstreams_loop_on_mjx():
    config = own_tasks.cartpole.default_config()
    expected = played_upstream(own_tasks.Lazy(config, {"impl": "jax"}))
    assert_allclose(played(task="own_tasks:Lazy", impl="jax"), expected, atol=1e-5)
    assert expected[1, -1] < 0.51


@pytest.mark.parametrize(
    "name",
    ["Puck", "CallsByName", "JitsItsPhysics", "KeepsItsData", "EditsOnlyMjx", "EditsAsItRuns"],
)
def test_the_c_engine_gives_mjxs_physics_however_a_task_asks(name):
    task = getattr(own_tasks, name)
    assert_allclose(played(task=task), played_upstream(on_mjx(task)), rtol=1e-3, atol=1e-3)
    assert own_tasks.step is mjx.step


@pytest.mark.parametrize("task", [Puck, own_tasks.puck_without_arguments, own_tasks.EditsOnlyMjx])
def test_envs_of_one_class_keep_their_own_settings(task):
    first = envcore.make(CUSTOM, task=task, impl="mujoco", config_overrides={"weights.speed": 3.0})
    second = envcore.make(CUSTOM, task=task, impl="mujoco", config_overrides={"episode_length": 5})
    third = envcore.make(CUSTOM, task=task, impl="mujoco")
    rewards = [env.reset(seed=0) and env.step([1])[1] for env in (first, second, third)]
    assert rewards == pytest.approx([3 * rewards[2], rewards[2], rewards[2]]) and rewards[2]
    assert [env.spec.max_episode_steps for env in (first, second, third)] == [1200, 5, 1200]
    assert Puck.__init__.__defaults__[0].to_dict() == own_tasks.default_config().to_dict()


def test_the_time_limit_is_the_configs_unless_one_is_given(monkeypatch):
    monkeypatch.setitem(locomotion._envs, "MyPuck", Puck)
    monkeypatch.setitem(locomotion._cfgs, "MyPuck", own_tasks.default_config)
    options = {"task": "MyPuck", "impl": "mujoco"}
    for env, expected in [
        (gymnasium.make(CUSTOM, **options), 1200),
        (envcore.make(CUSTOM, max_episode_steps=1300, **options), 1300),
        (gymnasium.make_vec(CUSTOM, 1, **options), 1200),
        (gymnasium.make_vec(CUSTOM, 1, max_episode_steps=1000, **options), 1000),
    ]:
        env.reset(seed=0)
        still = np.zeros(env.action_space.shape)
        assert next(step for step in range(1, 2000) if env.step(still)[3]) == expected


@pytest.mark.parametrize("impl", ["mujoco", "jax"])
def test_a_randomizer_gives_each_env_its_model(impl):
    envs = envcore.make_vec(CUSTOM, 3, task=Puck, impl=impl, randomizer="own_tasks:heavier")
    envs.reset(seed=[3, 4, 3])
    obs = envs.step(np.ones((3, 1)))[0]
    masses = envs.batch.carry.params["body_mass"]
    plain = on_mjx(Puck)
    changes = {"body_mass": masses[0], "opt.gravity": jnp.array([0, 0, -1.0])}
    plain._device_model = plain.mjx_model.tree_replace(changes)
    assert_allclose(obs[::2], [played_upstream(plain)[1, :-1]] * 2, rtol=1e-3, atol=1e-4)
    assert masses[0, 2] != masses[1, 2]


def broken(**methods):
    return type("Broken", (Puck,), methods)


def then(change):
    return lambda self, state, action: change(self, Puck.step(self, state, action))


FAULTS = {
    "sets state.metrics['speed'], but its reset does not": broken(
        step=then(lambda self, state: state.replace(metrics={"speed": state.reward}))
    ),
    "action_size": broken(action_size=3),
    "has the shape (7,) after reset, but (2,) after step": broken(
        step=then(lambda self, state: state.replace(obs=state.data.qpos))
    ),
    "whose reward is one number": broken(
        step=then(lambda self, state: state.replace(reward=state.data.qpos))
    ),
    "must return a state with obs, not a NoneType": broken(reset=lambda self, rng: None),
    "NaN": broken(observe=lambda self, data: data.qpos * jnp.nan),
    "(test_playground_custom.py, line": broken(
        observe=lambda self, data: data.qpos if data.time > 1 else data.qvel
    ),
}


@pytest.mark.parametrize("impl", ["mujoco", pytest.param("jax", marks=pytest.mark.long)])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_contract_is_named_in_a_line(fault, impl):
    with pytest.raises(envcore.EnvcoreError) as caught:
        played(task=FAULTS[fault], impl=impl)
    assert fault in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("use", "named"),
    [
        (lambda model, data: mjx.inverse(model, data).qacc, "mjx.inverse"),
        (lambda model, data, hidden=mjx.step: hidden(model, data).qacc, "mjx.step"),
        (lambda model, data: data.contact.dist, "data.contact"),
        (lambda model, data: data._impl.cfrc_ext, "data._impl"),
        (lambda model, data: data.qfrc_inverse, "data.qfrc_inverse"),
    ],
)
def test_what_the_c_engine_cannot_serve_is_named(use, named):
    task = broken(observe=lambda self, data: use(self.mjx_model, data))
    with pytest.raises(envcore.OptionError, match=rf'{named}\b.*impl="jax"'):
        played(task=task)


def test_bad_tasks_and_randomizers_are_refused():
    def stubborn(self):
        Puck.__init__(self)
        self._config.episode_length = 7

    for options, message in [
        ({}, "--option task=my_go1.py:MyGo1"),
        ({"task": "CartpoleBalanse"}, "Did you mean 'CartpoleBalance'"),
        ({"task": "missing.py:Task"}, "Cannot import the task missing.py:Task"),
        ({"task": "own_tasks:Puk"}, "Did you mean 'Puck'"),
        ({"task": 3}, "task must be a class"),
        ({"task": on_mjx(Puck)}, "task must be a class"),
        ({"task": lambda: 3}, "must give an MjxEnv"),
        ({"task": broken(xml="<mujoco><oops/></mujoco>")}, "oops"),
        ({"task": Puck, "config_overrides": {"speed": 1}}, "Did you mean 'weights.speed'"),
        ({"task": Puck, "randomizer": lambda model, keys: model}, "returns the models and their"),
        ({"task": Puck, "randomizer": 3}, "randomizer must be a function"),
        ({"task": Puck, "command": [1, 0, 0]}, "no joystick"),
        (
            {"task": broken(__init__=stubborn), "config_overrides": {"episode_length": 9}},
            "sets episode_length to 7 itself",
        ),
    ]:
        with pytest.raises(envcore.OptionError, match=message):
            envcore.make(CUSTOM, impl="mujoco", **options)


def test_a_robots_subclass_has_the_real_meshes_and_a_missing_robot_is_named(tmp_path, monkeypatch):
    monkeypatch.delenv(menagerie.VARIABLE, raising=False)
    monkeypatch.setattr(menagerie, "cache_folder", lambda: tmp_path)
    scene = go1.consts.task_to_xml("flat_terrain").read_text()
    rock = '<body pos="2 0 1"><geom name="rock" type="mesh" mesh="trunk"/></body></worldbody>'
    (tmp_path / "scene.xml").write_text(scene.replace("</worldbody>", rock))

    class WithRock(go1.Joystick):
        def __init__(self, config_overrides=None):
            xml = str(tmp_path / "scene.xml")
            go1_base.Go1Env.__init__(self, xml, go1.default_config(), config_overrides)
            self._post_init()

    class OnAnotherRobot(Puck):
        def __init__(self):
            super().__init__()
            mjx_env.update_assets({}, mjx_env.MENAGERIE_PATH / "kuka_iiwa_14")

    with pytest.raises(envcore.OptionError, match=r"kuka_iiwa_14 is not among.*fetch-assets"):
        envcore.make(CUSTOM, task=OnAnotherRobot)
    model = envcore.make_jax(CUSTOM, task=WithRock).mjx_model
    assert 1 < model.body_mass.max() < 10 and model.nmeshface > 100_000


def test_a_run_folder_digests_the_tasks_code_and_xml(tmp_path):
    source = Path(own_tasks.__file__).read_text()
    reads = 'pathlib.Path(__file__).with_name("puck.xml").read_text()'
    code, xml = tmp_path / "mine.py", tmp_path / "puck.xml"
    code.write_text(f"{source}\nimport pathlib\nclass Mine(Puck):\n    xml = {reads}\n")
    xml.write_text(own_tasks.XML)
    options = {"task": f"{code}:Mine", "impl": "mujoco", "config_overrides": {"episode_length": 3}}
    run = functools.partial(envcore.evaluate, CUSTOM, options=options, out=tmp_path / "run")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*time limit")
        assert [row["length"] for row in run(episodes=2).episodes] == [3, 3]
    assert run(episodes=2).reused == 2
    xml.write_text(own_tasks.XML.replace('damping="0.5"', 'damping="0.6"'))
    with pytest.raises(envcore.DataError, match="its XML and assets"):
        run(episodes=2)
    xml.write_text(own_tasks.XML)
    code.write_text(code.read_text().replace("speed * self._mass", "speed * 2 * self._mass"))
    with pytest.raises(envcore.DataError, match=r"mine\.py .* has changed"):
        run(episodes=2)


def test_info_works_with_and_without_a_task(capsys):
    from envcore.cli.main import main

    assert main(["info", CUSTOM]) == 0
    assert "file.py:Name" in capsys.readouterr().out
    assert main(["info", CUSTOM, "--option", "task=own_tasks:Puck", "--option", "impl=mujoco"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "weights.speed 1.0" in printed and "model: geom_friction.floor [0.5," in printed
    assert "body_mass.puck" in printed and "body_mass.post" not in printed


def test_a_new_task_is_a_plugin_that_passes_the_kit(tmp_path):
    assert cli.main(["new-task", "my-arm", "--dir", str(tmp_path / "arm")]) == 0
    assert cli.main(["new-task", "my-arm", "--dir", str(tmp_path / "arm")]) == 1
    install = ["install", "--no-deps", "--no-build-isolation", "--no-index", "--target", "site"]
    processes.python("-m", "pip", *install, "./arm", cwd=tmp_path)
    shutil.rmtree(tmp_path / "arm/src")
    paths = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
    run = functools.partial(processes.python, cwd=tmp_path, env={"PYTHONPATH": paths})
    run("-c", "import envcore, sys; assert 'jax' not in sys.modules")
    words = ["--option", "impl=mujoco", "--option", "config_overrides.episode_length=20"]
    assert run("-m", "envcore", "check", "my_arm", "--strict", *words).stdout.endswith(" passed\n")
    scored = run("-m", "envcore", "run", "my_arm/MyArm-v0", *words, "--json", "--out", "run")
    assert json.loads(scored.stdout)["metrics"]["length"]["mean"] == 20
