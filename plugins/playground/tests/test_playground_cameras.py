"""Several cameras, depth, added cameras, and pictures of each env's own model."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict
from numpy.testing import assert_allclose, assert_array_equal
from own_tasks import XML, Puck

import envcore
from envcore.cli.main import main

pytestmark = pytest.mark.slow

CUSTOM, QUALITIES = "playground/Custom-v0", ["traced", "fast", "full"]
ABOVE = {"pos": [0, 0, 2], "lookat": [0, 0, 0]}
RIDING = {"body": "puck", "pos": [0, 0, 1], "lookat": [0, 0, 0], "fovy": 30}
PUSH = np.ones((2, 1))


class Filmed(Puck):
    xml = XML.replace(
        '<geom name="puck"',
        '<camera name="track" mode="trackcom" pos="0 -1 0" xyaxes="1 0 0 0 0 1"/><geom name="puck"',
    ).replace("<light ", '<light name="lamp" ')


def make(**options):
    options = {"obs_type": "pixels", "obs_size": 33, "obs_quality": "traced", **options}
    return envcore.make_vec(CUSTOM, 2, task=Filmed, **options)


@pytest.mark.parametrize("quality", QUALITIES)
def test_added_cameras_give_depths_in_metres_and_one_on_a_body_goes_with_it(quality):
    cameras = {"camera": ["above", "riding"], "add_cameras": {"above": ABOVE, "riding": RIDING}}
    envs = make(**cameras, depth=True, obs_quality=quality, obs_type="pixels_state")
    picture, depth = Box(0, 255, (33, 33, 3), np.uint8), Box(0, np.inf, (33, 33), np.float32)
    space = envs.single_observation_space
    assert space["pixels"] == Dict(above=picture, riding=picture) and "state" in space.spaces
    assert space["depth"] == Dict(above=depth, riding=depth)
    first = envs.reset(seed=0)[0]
    assert_allclose(first["depth"]["above"][:, 16, 16], 2 - 0.199, atol=0.01)
    assert_allclose(first["depth"]["above"][:, 0, 0], 2, atol=1e-3)  # along the axis, not the ray
    last = [envs.step(PUSH)[0] for _ in range(25)][-1]
    assert last in envs.observation_space
    assert_allclose(last["depth"]["above"][:, 16, 16], 2, atol=1e-3)
    assert_allclose(last["depth"]["riding"][:, 16, 16], 0.9, atol=0.01)


def test_last_observations_and_rollouts_are_laid_out_alike():
    envs = make(depth=True, autoreset_mode="SameStep", max_episode_steps=2)
    assert set(envs.reset(seed=0)[0]) == {"pixels", "depth"}
    ahead = envs.unwrapped.rollout(np.array([PUSH, PUSH]))[0]
    stepped, last = envs.step(PUSH)[0], envs.step(PUSH)[-1]["final_obs"][1]
    for key in ("pixels", "depth"):
        assert_array_equal(ahead[key][0], stepped[key])
        assert_array_equal(ahead[key][1, 1], last[key])


def test_a_film_may_have_another_view_than_the_policy():
    shown = {"add_cameras": {"above": ABOVE}, "render_mode": "rgb_array", "width": 33, "height": 33}
    apart, above = make(render_camera="above", **shown), make(camera=["above", "track"], **shown)
    seen, both = apart.reset(seed=0)[0], above.reset(seed=0)[0]["pixels"]
    assert_array_equal(seen, both["track"])
    assert_array_equal(apart.render(), above.render())
    assert np.abs(apart.render()[0] - both["above"][0].astype(int)).mean() < 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"camera": "wrist", "add_cameras": {"above": ABOVE}}, "It has: track, above"),
        ({"render_camera": "trak", "render_mode": "rgb_array"}, "Did you mean 'track'"),
        ({"add_cameras": {"a": RIDING | {"body": "hand"}}}, "It has: world, post, puck"),
        ({"add_cameras": {"track": ABOVE}}, "already"),
        ({"add_cameras": {"a": {"pos": [0, 0, 1]}}}, "needs a pos and a lookat"),
        ({"add_cameras": {"a": ABOVE | {"lookat": [0, 0, 2]}}}, "its own pos"),
        ({"add_cameras": {"a": ABOVE | {"fovy": 0}}}, "between 0 and 180"),
        ({"add_cameras": {"a": ABOVE | {"fov": 60}}}, "Did you mean 'fovy'"),
        ({"depth": True, "obs_type": "state"}, "beside pixels"),
        ({"model": {"geom_rgba.puck": [255, 0, 0, 1]}}, "cannot be above 1"),
        ({"model": {"light_dir.lamp": [0, 0, 0]}}, "point nowhere"),
    ],
)
def test_bad_options_name_their_remedy(options, message):
    with pytest.raises(envcore.OptionError, match=message):
        make(**options)


def test_a_command_adds_a_camera_by_dotted_keys(tmp_path):
    options = ["add_cameras.top.pos=[0,0,4]", "add_cameras.top.lookat=[0,0,0]", "render_camera=top"]
    words = [f"--option={one}" for one in (*options, "obs_quality=traced")]
    run = ["run", "playground/HopperStand-v0", "--episodes=2", "--max-steps=2", *words]
    assert main([*run, f"--video={tmp_path}/a.gif"]) == 0 and (tmp_path / "a.gif").exists()


def changing(field, row, values):
    """A randomiser that gives the two envs these two values."""

    def randomize(model, keys):
        which = jax.vmap(lambda key: (key == first_key()).all())(keys)
        rows = jnp.where(which.reshape(-1, *[1] * np.ndim(values[0])), *map(jnp.array, values))
        varied = jax.vmap(lambda one: jnp.asarray(getattr(model, field)).at[row].set(one))(rows)
        axes = jax.tree.map(lambda _: None, model).tree_replace({field: 0})
        return model.tree_replace({field: varied}), axes

    return randomize


def first_key():
    return jax.random.fold_in(jax.random.PRNGKey(0), 2**31 - 1)


@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize(
    ("field", "row", "usual", "other"),
    [
        ("geom_rgba", 2, [0.5, 0.5, 0.5, 1], [1.0, 0, 0, 1]),
        ("geom_size", 2, [0.1, 0, 0], [0.2, 0, 0]),
        ("geom_pos", 2, [0.0, 0, 0], [0.2, 0, 0]),
        ("cam_pos", 0, [0.0, -1, 0], [0.2, -1, 0]),
    ],
)
def test_each_env_is_drawn_with_its_own_model(field, row, usual, other, quality):
    plain = make(obs_quality=quality).reset(seed=0)[0]
    varied = make(obs_quality=quality, randomizer=changing(field, row, (usual, other)))
    pictures = varied.reset(seed=0)[0]
    assert_array_equal(pictures[0], plain[0])
    assert (pictures[1] != plain[1]).any(axis=-1).sum() > 30


@pytest.mark.parametrize(
    "model",
    [
        {"geom_rgba.puck": [1, 0, 0, 1]},
        {"light_diffuse.lamp": [0, 0, 1]},
        {"light_active": False},
        {"cam_pos.track": [0.2, -1, 0]},
        {"cam_quat.track": [1, 0.8, 0, 0]},
        {"cam_fovy.track": 20},
    ],
    ids=str,
)
def test_model_changes_the_looks_and_leaves_the_physics(model):
    def last(**options):
        envs = make(obs_type="pixels_state", **options)
        envs.reset(seed=0)
        return [envs.step(PUSH)[0] for _ in range(3)][-1]

    plain, changed = last(), last(model=model)
    assert_array_equal(plain["state"], changed["state"])
    assert (plain["pixels"] != changed["pixels"]).any(axis=-1).sum() > 60


def test_a_robot_with_stand_ins_in_its_physics_is_recoloured():
    options = {"obs_type": "pixels", "model": {"mat_rgba.dark": [1, 0, 0, 1]}}
    picture = envcore.make("playground/Go1JoystickFlatTerrain-v0", **options).reset(seed=0)[0]
    assert 100 < (picture[..., 0] > picture[..., 2] + 60.0).sum() < 1000


def test_a_step_draws_only_the_envs_that_are_asked_for():
    envs = envcore.make_vec("playground/CartpoleSwingup-v0", 2, obs_type="pixels")
    first, push = envs.reset(seed=[0, 0])[0], np.ones((2, 1))
    for _ in range(20):
        envs.step_drawing(push, np.array([False, False]))
    drawn, stale = envs.step_drawing(push, np.array([True, False]))[0]
    assert np.array_equal(stale, first[1]) and not np.array_equal(drawn, stale)
    assert np.array_equal(*envs.step(push)[0])
