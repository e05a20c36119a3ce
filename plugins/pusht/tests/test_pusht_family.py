"""Other shapes, sizes and colours; `vary`; goal states; and looking ahead."""

import copy
import json
import math

import gymnasium
import numpy as np
import pymunk
import pytest
import shapely
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from processes import python
from pusht_helpers import KEYPOINTS, STATE, chase, recording

import envcore
from envcore.toolkit.trees import map_leaves
from envcore_pusht import Snapshot, sample_keypoints
from envcore_pusht.task import world
from envcore_pusht.task.family import TRAITS
from envcore_pusht.task.shapes import NAMES, SHAPES

GOAL, CORNERS = "pusht/PushTGoal-v0", "environment_state_agent_pos"
CLOSE = {"rtol": 0, "atol": 1e-6}
colors = st.tuples(*[st.integers(0, 255)] * 3)
bodies = st.fixed_dictionaries(
    {
        "block_shape": st.sampled_from(NAMES),
        "block_scale": st.floats(10, 60),
        "agent_radius": st.floats(5, 30),
    }
)
looks = st.fixed_dictionaries({name: colors for name in TRAITS if name.endswith("_color")})
poses = st.tuples(st.floats(0, 512), st.floats(0, 512), st.floats(-7, 7))


def test_stable_worldmodels_recordings(engine):
    recorded = recording("pusht_family")
    for index in range(len(recorded["episode_shape"])):
        episode = {key.removeprefix("episode_"): rows[index] for key, rows in recorded.items()}
        options = {name: episode[name] for name in TRAITS if name in episode}
        env = envcore.make(
            GOAL, engine=engine, render_mode="rgb_array", block_shape=episode["shape"], **options
        )
        obs, info = env.reset(
            options={"state": episode["start"], "goal_state": episode["goal_state"]}
        )
        assert_allclose(obs["state"], episode["obs"][0], **CLOSE)
        assert_array_equal(info["goal"], episode["goal_rgb"])
        frames = [env.render()]
        for step, action in enumerate(episode["action"]):
            obs, reward, terminated, _, info = env.step(action)
            if not episode["wall"][: step + 2].any():
                assert_allclose(
                    [*obs["state"], reward],
                    [*episode["obs"][step + 1], episode["reward"][step]],
                    **CLOSE,
                )
                assert (terminated, info["n_contacts"]) == (
                    episode["terminated"][step],
                    episode["n_contacts"][step],
                )
            frames += [env.render()] if step + 1 in (20, 60) else []
        assert_array_equal(frames[0], episode["rgb"][0])
        assert np.abs(np.array(frames[1:], int) - episode["rgb"][1:]).mean() <= 0.02


def union_at(shape, scale, pose):
    union = shapely.union_all(
        [shapely.box(*np.multiply(box, scale)) for box in SHAPES[shape].boxes]
    )
    turned = shapely.affinity.rotate(union, pose[2], (0, 0), use_radians=True)
    return shapely.affinity.translate(turned, *pose[:2])


@given(body=bodies, block=poses, offset=st.tuples(*[st.floats(-60, 60)] * 2, st.floats(-4, 4)))
def test_coverage_equals_shapelys(body, block, offset):
    options = {"reset_to_state": (-999, -999, *block), "goal_pose": np.add(block, offset)}
    info = envcore.make(STATE, **body).reset(options=options)[1]
    here, goal = (
        union_at(body["block_shape"], body["block_scale"], info[k])
        for k in ("block_pose", "goal_pose")
    )
    assert info["coverage"] == pytest.approx(here.intersection(goal).area / goal.area, abs=1e-9)


@given(
    body=bodies,
    look=looks,
    block=poses,
    size=st.sampled_from([9, 96, 224, 600]),
    env_id=st.sampled_from([STATE, GOAL]),
    show_goal=st.booleans(),
)
def test_engines_draw_every_look_alike(body, look, block, size, env_id, show_goal):
    frames = []
    for engine in ("compiled", "pymunk"):
        env = envcore.make(env_id, engine=engine, show_goal=show_goal, **body, **look).unwrapped
        env.reset(options={"reset_to_state": (block[0] + 9, block[1] - 30, *block)})
        frames.append(env.draw(size).astype(int))
    # Overlapping ticks blend in the order of contacts, which pymunk 7 changes.
    assert np.abs(frames[0] - frames[1]).mean() <= (0 if pymunk.version < "7" else 0.01)


def test_engines_draw_every_size_of_agent_alike():
    envs = [envcore.make(STATE, engine=engine).unwrapped for engine in ("compiled", "pymunk")]
    for radius in np.arange(5, world.LARGEST_AGENT_RADIUS + 0.1, 0.5):
        for env in envs:
            env.reset(options={"reset_to_state": (100, 100, 350, 350, 0), "agent_radius": radius})
        assert_array_equal(envs[0].draw(512), envs[1].draw(512))


@given(
    body=bodies,
    seed=st.integers(0, 999),
    force=st.sampled_from([1, 3, 5000]),
    k_p=st.sampled_from([0, 100, 10_000]),
    k_v=st.sampled_from([0, 20, 100]),
)
def test_solid_walls_hold_and_nothing_goes_non_finite(body, seed, force, k_p, k_v):
    for solid in (False, True):
        env = envcore.make(STATE, solid_walls=solid, obs_type=CORNERS, k_p=k_p, k_v=k_v, **body)
        (obs, _), rng = env.reset(seed=seed), np.random.default_rng(seed)
        for _ in range(60):
            corner = rng.choice(obs["environment_state"].reshape(-1, 2))
            obs, reward, *_ = env.step(obs["agent_pos"] + force * (corner - obs["agent_pos"]))
            assert np.isfinite([*obs["environment_state"], *obs["agent_pos"], reward]).all()
            assert not solid or np.abs(obs["environment_state"] - 255.5).max() < 248.7


@settings(max_examples=12)
@given(
    seed=st.integers(0, 2**33),
    env_id=st.sampled_from([KEYPOINTS, "pusht/PushTImage-v0", GOAL]),
    mode=st.sampled_from(["NextStep", "SameStep"]),
    engine=st.sampled_from(["compiled", "pymunk"]),
)
def test_a_varied_batch_equals_single_envs(seed, env_id, mode, engine):
    vary = [name for name in TRAITS if (env_id, name) != (GOAL, "success_threshold")]
    options = {"vary": vary, "engine": engine, "max_episode_steps": 3, "autoreset_mode": mode}
    ours, theirs = (
        envcore.make_vec(env_id, 3, vectorization_mode=m, **options) for m in (None, "sync")
    )
    results = [(ours.reset(seed=seed), theirs.reset(seed=seed))]
    ours.action_space.seed(0)
    results += [
        (ours.step(a), theirs.step(a)) for a in [ours.action_space.sample() for _ in range(8)]
    ]
    for (*mine, info), (*expected, expected_info) in results:
        assert data_equivalence(mine, expected, exact=True)
        assert data_equivalence(info.get("variation"), expected_info.get("variation"), exact=True)
        if "goal" in info:
            assert_array_equal(info["goal"], expected_info["goal"])
    assert sum("variation" in info for (*_, info), _ in results) == 3


def test_each_name_has_its_own_stream_and_range():
    def drawn(vary, count=400):
        obs, info = envcore.make_vec(STATE, count, vary=vary).reset(seed=0)
        return obs, info["variation"]

    obs, everything = drawn(list(TRAITS))
    assert_allclose(obs, envcore.make_vec(STATE, 400).reset(seed=0)[0], **CLOSE)
    for name, trait in TRAITS.items():
        if trait.usual:
            assert_array_equal(drawn([name])[1][name], everything[name])
            low, high = trait.usual
            assert_allclose(
                np.percentile(everything[name], [0, 50, 100]),
                [low, (low + high) / 2, high],
                atol=0.08 * (high - low),
            )
            assert low <= everything[name].min() and everything[name].max() <= high
    assert set(everything["block_shape"]) == set(NAMES)
    for shape, scale, pose in zip(
        *(everything[k] for k in ("block_shape", "block_scale", "goal_pose")), strict=True
    ):
        assert shapely.box(7, 7, 504, 504).contains(union_at(shape, scale, pose))
    chosen = drawn(
        {"block_shape": ("L", "Z"), "k_p": [1, 2, 3], "agent_radius": (6, 7), "goal_color": (5, 6)}
    )[1]
    assert (set(chosen["block_shape"]), set(chosen["k_p"]), set(chosen["goal_color"].flat)) == (
        {"L", "Z"},
        {1, 2, 3},
        {5, 6},
    )
    assert len(set(chosen["agent_radius"])) == 400


def test_reset_options_differ_by_env_and_stay_and_snapshots_carry_them(engine, tmp_path):
    envs, other = (envcore.make_vec(KEYPOINTS, 3, engine=engine) for _ in range(2))
    given = {
        "block_shape": ["T", "plus", "I"],
        "agent_color": [(1, 2, 3)] * 3,
        "agent_radius": [5, 9, 30],
    }
    envs.reset(options=given)
    obs = envs.reset(seed=0)[0]
    for env, shape in enumerate(given["block_shape"]):
        single = envcore.make(KEYPOINTS, **{name: values[env] for name, values in given.items()})
        found, info = single.reset(seed=env)
        assert_allclose(obs[env], found, **CLOSE)
        local = (found[:18].view(complex) - complex(*info["block_pose"][:2])) / np.exp(
            1j * info["block_pose"][2]
        )
        assert_allclose(
            local.view(float), sample_keypoints(block_shape=shape)["block"].ravel(), **CLOSE
        )
    envs.get_state().save(tmp_path / "state.npz")
    other.set_state(Snapshot.load(tmp_path / "state.npz"))
    assert_array_equal(other.step(obs[:, :2])[0], envs.step(obs[:, :2])[0])
    assert_array_equal(other.draw(), envs.draw())


def test_keypoints_follow_the_scale_and_the_goal_can_be_observed():
    start = {"reset_to_state": (400, 400, 100, 100, 0), "goal_pose": (1, 2, 3)}
    usual = envcore.make(KEYPOINTS).reset(options=start)[0]
    small = envcore.make(KEYPOINTS, block_scale=15, observe_goal=True).reset(options=start)[0]
    assert_allclose(small, [*(usual[:18] - 100) / 2 + 100, 400, 400, 1, 2, 3, *[1] * 23])
    for obs_type in ("state", "pixels_agent_pos", CORNERS):
        env = envcore.make(STATE, obs_type=obs_type, observe_goal=True, block_shape="I")
        obs = env.reset(options=start)[0]
        assert obs in env.observation_space
        assert (obs[-3:] if obs_type == "state" else obs["goal_pose"]).tolist() == [1, 2, 3]


@settings(max_examples=20)
@given(
    body=bodies,
    seed=st.integers(0, 999),
    env_id=st.sampled_from([STATE, KEYPOINTS, "pusht/PushTImage-v0", GOAL]),
    engine=st.sampled_from(["compiled", "pymunk"]),
)
def test_a_rollout_equals_stepping_and_changes_nothing(body, seed, env_id, engine):
    options = {"engine": engine, "keypoint_visible_rate": 0.5, "relative_actions": False, **body}
    envs, single = (
        envcore.make_vec(env_id, 2, autoreset_mode="Disabled", **options),
        envcore.make(env_id, **options),
    )
    block, rng = envs.reset(seed=seed)[1]["block_pose"][:, :2], np.random.default_rng(seed)
    single.reset(seed=seed), single.step(block[0]), envs.step(block)
    actions = block + rng.normal(0, 40, (6, 2, 2))
    ahead, sampled = envs.unwrapped.rollout(actions), single.unwrapped.rollout(actions[:, ::-1])
    for step, action in enumerate(actions):
        obs, reward, _, _, info = envs.step(action)
        expected = (obs, reward, {key: value for key, value in info.items() if key[0] != "_"})
        map_leaves(lambda a, b, s=step: assert_array_equal(a[s], b), ahead, expected)
        map_leaves(lambda a, b, s=step: assert_array_equal(a[s, 1], b[0]), sampled, expected)
        assert ahead[2].keys() == expected[2].keys()


def test_a_goal_states_angle_is_taken_the_short_way_round():
    env = gymnasium.make(GOAL).unwrapped
    for angle, succeeds in ((0.1 - math.tau, True), (-0.1, True), (3 * math.pi, False)):
        env.reset(
            options={"state": (60, 60, 256, 256, 0.1), "goal_state": (70, 60, 256, 256, angle)}
        )
        _, reward, terminated, _, info = env.step([0, 0])
        assert (terminated, info["is_success"]) == (succeeds, succeeds)
        assert reward == pytest.approx(-math.hypot(10, angle % math.tau - 0.1))
    env._set_state(state=np.array([90, 90, 300, 300, 1, 0, 0]))
    env._set_goal_state(goal_state=np.array([90, 90, 300, 300, 1]))
    _, reward, _, _, info = env.step([0, 0])
    assert reward == pytest.approx(0) and np.array_equal(info["goal"], env.draw()[0])


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        (STATE, {"block_shape": "sqare"}, "Did you mean 'square'"),
        (STATE, {"vary": ["block_colour"]}, "Did you mean 'block_color'"),
        (STATE, {"block_scale": 61}, "from 10 to 60"),
        (STATE, {"agent_color": (0.5, 0, 0)}, "whole numbers from 0 to 255"),
        (STATE, {"k_v": 300}, "from 0 to 100"),
        (STATE, {"success_threshold": 0}, "success_threshold"),
        (STATE, {"vary": {"agent_radius": (1, 20)}}, "from 5 to 30"),
        (STATE, {"vary": {"k_p": (90, 60)}}, "low end"),
        (STATE, {"vary": {"k_p": 60}}, "a range"),
        (STATE, {"vary": ["k_p"], "k_p": 60}, "both given and in vary"),
        (STATE, {"vary": ["block_shape"], "obs_type": CORNERS}, "length would depend"),
        (STATE, {"observe_goal": True, "obs_type": "pixels"}, "bare picture"),
        (GOAL, {"observe_goal": True}, "neither"),
        (GOAL, {"success_threshold": 0.95}, "neither"),
    ],
)
def test_bad_options(env_id, options, message):
    with pytest.raises(envcore.OptionError, match=message):
        envcore.make(env_id, **options)


def test_bad_resets_and_rollouts_change_nothing():
    envs, untouched = (envcore.make_vec(STATE, 2, obs_type=CORNERS) for _ in range(2))
    envs.reset(seed=0), untouched.reset(seed=0)
    for call, message in [
        (
            lambda: envs.reset(seed=1, options={"block_scale": 20, "goal_color": (0, 0, 256)}),
            "goal_color",
        ),
        (lambda: envs.reset(options={"block_shape": ["T", "I"]}), "length would depend"),
        (lambda: envs.reset(options={"variation": ["all"]}), "vary="),
        (lambda: envs.rollout(np.zeros((4, 3, 2))), r"\(4, 2, 2\)"),
        (lambda: envs.rollout(np.full((1, 2, 2), np.nan)), "not finite"),
        (lambda: envs.rollout(np.broadcast_to(0.0, (10**10, 2, 2))), "fewer steps ahead"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert data_equivalence(envs.reset(), untouched.reset(), exact=True)


@pytest.mark.slow
@pytest.mark.parametrize("shape", NAMES)
def test_engines_agree_on_new_episodes_of_every_shape(shape):
    ours, theirs = (
        envcore.make_vec(
            STATE, 12, engine=e, block_shape=shape, vary=["block_scale", "agent_radius"]
        )
        for e in ("compiled", "pymunk")
    )
    obs, rng, compared = ours.reset(seed=0)[0], np.random.default_rng(0), np.ones(12, bool)
    theirs.reset(seed=0)
    for _ in range(60):
        compared &= (pymunk.version < "7") | (np.abs(obs[:, 2:4] - 256).max(axis=1) < 50)
        actions = chase(obs, rng)
        (obs, *_, info), expected = ours.step(actions), theirs.step(actions)[4]
        assert_allclose(info["block_pose"][compared], expected["block_pose"][compared], **CLOSE)


def test_a_sweep_of_shapes_records_what_was_drawn(tmp_path):
    flags = ["--episodes=2", "--option=max_episode_steps=3", '--option=vary=["agent_radius"]']
    sweep = ["--sweep", "option.block_shape=T,L", f"--out={tmp_path}/runs"]
    assert "block_shape=L" in python("-m", "envcore", "run", STATE, *flags, *sweep).stdout
    drawn = envcore.make(STATE, vary=["agent_radius"]).reset(seed=0)[1]["variation"]
    files = list(tmp_path.glob("runs/*/episodes.jsonl"))
    firsts = [json.loads(file.read_text().splitlines()[0]) for file in files]
    assert [row["variation"] for row in firsts] == [drawn, drawn]


def test_an_agent_meets_three_parts_in_chipmunks_order():
    """At step 82 of env 22 it touches two of them, which lie in different branches of the tree."""
    ours, rng = envcore.make_vec(STATE, 50, block_shape="plus"), np.random.default_rng(0)
    theirs, obs = envcore.make(STATE, engine="pymunk", block_shape="plus"), ours.reset(seed=0)[0]
    theirs.reset(seed=22)
    for _ in range(90 if pymunk.version < "7" else 1):
        obs = ours.step(actions := chase(obs, rng))[0]
        assert_allclose(obs[22], theirs.step(actions[22])[0], rtol=0, atol=1e-9)


@pytest.mark.parametrize("copied", [False, True])
def test_a_snapshots_traits_are_named_and_last_until_the_next_reset(engine, copied):
    default, env, twin = (
        envcore.make("pusht/PushT-v0", engine=engine, **options).unwrapped
        for options in ({}, *[{"block_shape": "L", "k_p": 50}] * 2)
    )

    def played(one):
        return [one.step([250, 250])[0] for _ in range(10)], one.draw()

    default.reset(seed=0)
    with pytest.warns(UserWarning, match="overrides this env's block_shape, k_p, until"):
        env.set_state(default.get_state())
    np.testing.assert_equal(played(env), played(default))
    env.k_v = twin.k_v = 25
    env = copy.deepcopy(env) if copied else env
    env.reset(seed=1), twin.reset(seed=1)
    np.testing.assert_equal(played(env), played(twin))


def test_a_batch_takes_its_traits_back_env_by_env_and_own_variations_do_not_warn(recwarn):
    envs = envcore.make_vec("pusht/PushT-v0", 2, k_p=50, vary=["block_shape"], max_episode_steps=1)
    envs.reset(seed=0)
    earlier = envs.get_state()
    envs.reset(seed=7), envs.set_state(earlier)
    assert not recwarn
    (other := envcore.make("pusht/PushT-v0").unwrapped).reset(seed=0)
    with pytest.warns(UserWarning, match="this env's k_p, until"):
        envs.set_state(other.get_state())
    for _ in range(3):
        envs.step(np.zeros((2, 2)))
    envs.reset(options={"reset_mask": np.array([True, False])})
    assert envs.k_p.tolist() == [50, 100]
    envs.reset()
    assert envs.k_p.tolist() == [50, 50]
