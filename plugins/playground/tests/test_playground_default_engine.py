"""What `impl="auto"` chooses, what a run records of it, and how often it compiles."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import processes
import pytest
from numpy.testing import assert_allclose
from own_tasks import JitsItsPhysics, Puck

import envcore
from envcore_playground.building import build
from envcore_playground.c_engine.choosing import has_contacts
from envcore_playground.definitions import define
from envcore_playground.tasks import TASKS, WITHOUT_CONTACTS

pytestmark = pytest.mark.slow

HOPPER, CUSTOM = "playground/HopperStand-v0", "playground/Custom-v0"


def test_the_list_of_tasks_without_contacts_follows_from_their_models():
    control = [name for name, task in TASKS.items() if task.robot is None]
    models = {
        name: build(define(name).recipe, {"impl": "jax"}, None).env.mj_model for name in control
    }
    assert [name for name in control if not has_contacts(models[name])] == list(WITHOUT_CONTACTS)


class ReadsContacts(Puck):
    def observe(self, data):
        return data._impl.contact.dist


@pytest.mark.parametrize(
    ("env_id", "options", "engine"),
    [
        (HOPPER, {}, "mujoco"),
        (HOPPER, {"num_threads": 1}, "mujoco"),
        ("playground/CartpoleBalance-v0", {}, "jax"),
        (CUSTOM, {"task": Puck}, "mujoco"),
        (CUSTOM, {"task": Puck, "config_overrides": {"impl": "jax"}}, "jax"),
        (CUSTOM, {"task": ReadsContacts}, "jax"),
    ],
)
def test_the_c_engine_is_the_default_where_there_are_contacts_and_it_can_serve(
    env_id, options, engine
):
    assert envcore.make_vec(env_id, 2, **options).unwrapped.engine_name == engine
    assert envcore.make_jax(env_id, **options).task.source.engine == engine


def test_a_gradient_is_refused_with_the_engine_that_has_one():
    def slope(env):
        state = jax.jit(env.reset)(jax.random.PRNGKey(0))
        return jax.jit(jax.jacfwd(lambda action: env.step(state, action).reward))(jnp.zeros(1))

    with pytest.raises(envcore.OptionError, match='impl="jax"'):
        slope(envcore.make_jax(CUSTOM, task=Puck))
    assert slope(envcore.make_jax(CUSTOM, task=Puck, impl="jax")) > 0


def test_a_snapshot_of_another_engine_names_the_option_that_fits_it():
    on_mjx = envcore.make(CUSTOM, task=Puck, impl="jax")
    on_mjx.reset(seed=0)
    with pytest.raises(envcore.DataError, match='Make the env with impl="jax"'):
        envcore.make(CUSTOM, task=Puck).unwrapped.set_state(on_mjx.unwrapped.get_state())


@pytest.mark.parametrize("task", [Puck, JitsItsPhysics])
def test_models_that_share_one_program_each_keep_their_own_physics(task, capsys):
    dampings, push = (0, 10, 50), np.ones((5, 1))
    options = [{"task": task, "model": {"dof_damping.x": damping}} for damping in dampings]
    batches = [envcore.make_vec(CUSTOM, 5, **own) for own in options]
    for envs in batches:
        envs.reset(seed=0)
    if task is Puck:  # the other hands its model to a jitted function, and so into the program
        assert capsys.readouterr().err.count("Compiling") <= 1
    found = [[envs.step(push)[0][0] for envs in batches] for _ in range(5)][-1]
    for own, obs in zip(options, found, strict=True):
        pure = envcore.make_jax(CUSTOM, **own)
        state, step = jax.jit(pure.reset)(jax.random.PRNGKey(0)), jax.jit(pure.step)
        for _ in range(5):
            state = step(state, push[0])
        assert_allclose(obs, state.obs, atol=1e-6)
    assert found[0][2] > found[1][2] > found[2][2]


def test_a_film_needs_no_second_program_and_a_second_process_compiles_nothing(tmp_path):
    def run(*words):
        common = ["run", HOPPER, "--episodes=3", "--max-steps=4", "--option=obs_quality=traced"]
        variables = {"ENVCORE_CACHE": tmp_path / "cache"}
        done = processes.python("-m", "envcore", *common, *words, cwd=tmp_path, env=variables)
        return done.stderr.count("Compiling"), {file.name for file in tmp_path.glob("cache/jax/*")}

    plain = run("--out=plain")
    assert plain[0] == 1 and any("numbered" in name for name in plain[1])
    assert run("--out=filmed", "--video=a.gif", "--videos=1") == plain
    logs = [(tmp_path / name / "episodes.jsonl").read_text() for name in ("plain", "filmed")]
    assert logs[0] == logs[1] and (tmp_path / "a.gif").exists()
    assert not list(tmp_path.glob("filmed/*rerun*")) and (tmp_path / "filmed/seed-0.mp4").exists()


def test_a_folder_records_its_engine_and_goes_on_with_no_other(tmp_path):
    arguments = {"max_steps": 2, "num_envs": 2, "out": tmp_path}
    assert envcore.evaluate(HOPPER, episodes=2, **arguments).summary["engine"] == "mujoco"
    settings = json.loads((tmp_path / "settings.json").read_text())
    assert settings["engine"] == "mujoco"
    (tmp_path / "settings.json").write_text(json.dumps(settings | {"engine": "warp"}))
    for unchecked in (False, True):
        with pytest.raises(envcore.DataError, match="from the engine 'warp'"):
            envcore.evaluate(HOPPER, episodes=4, resume_unchecked=unchecked, **arguments)
