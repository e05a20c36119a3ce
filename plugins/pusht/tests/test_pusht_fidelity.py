"""Both engines against the public demonstrations, each other, and OpenCV."""

import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pusht_helpers import PYMUNK_6, STATE, chase

import envcore
from envcore_pusht import load_demos
from envcore_pusht.data.pictures import scenes_in_order
from envcore_pusht.data.replay import Replayer, replay
from envcore_pusht.simulation import marks

CLOSE = {"rtol": 0, "atol": 1e-6}
poses = st.tuples(st.floats(-50, 560), st.floats(-50, 560), st.floats(-7, 7))


@pytest.mark.slow
def test_public_demonstrations(public_store, engine):
    result = replay(load_demos(public_store), engine)
    if engine == "compiled" or PYMUNK_6:
        assert result.followed.all()
        assert result.scores.mean() == pytest.approx(0.9466, abs=1e-4)
    else:  # the two that part on pymunk 7 have other scores
        assert result.followed.sum() >= 204


@pytest.mark.parametrize("size", [50, 96, 224, 300, 512, 680])
def test_marks_have_the_footprints_of_opencv(size):
    ours, theirs = np.zeros((2, size, size, 3), np.uint8)
    marks.mark_action(ours, np.array([200.0, 300.0]))
    marks.mark_points(ours, np.array([[400.0, 100.0]]), (0, 9, 0))
    at = (int(200 / 512 * size), int(300 / 512 * size))
    cv2.drawMarker(theirs, at, (255, 0, 0), cv2.MARKER_CROSS, 8 * size // 96, max(size // 96, 1))
    cv2.circle(theirs, (int(400 / 512 * size), int(100 / 512 * size)), size // 96, (0, 9, 0), -1)
    assert_array_equal(ours, theirs)


def test_action_is_marked_in_render_only_and_not_after_reset(engine):
    env = envcore.make(
        STATE, engine=engine, obs_type="pixels", obs_size=224, render_mode="rgb_array"
    )
    env.reset(seed=0)
    obs = env.step([384, 128])[0]
    assert env.render()[56, 168].tolist() == [255, 0, 0] != obs[56, 168].tolist()
    assert_array_equal(env.reset(seed=0)[0], env.render())


@given(block=poses, offset=st.tuples(*[st.floats(-90, 90)] * 2, st.floats(-4, 4)))
def test_coverage_equals_shapelys(block, offset):
    options = {"reset_to_state": (-999, -999, *block), "goal_pose": np.add(block, offset)}
    ours, theirs = (
        envcore.make(STATE, engine=e).reset(options=options)[1] for e in ("compiled", "pymunk")
    )
    assert ours["coverage"] == pytest.approx(theirs["coverage"], abs=1e-9)


@given(
    block=poses,
    goal=poses,
    size=st.sampled_from([7, 96, 256, 511, 700]),
    agent=poses,
    version=st.sampled_from(["2.1", "2.6"]),
)
def test_engines_draw_alike_at_any_pose(block, goal, size, agent, version):
    options = {"reset_to_state": (*agent[:2], *block), "goal_pose": goal}
    ours, theirs = (
        envcore.make(
            STATE, engine=e, obs_type="pixels", obs_size=size, pygame_version=version
        ).reset(options=options)[0]
        for e in ("compiled", "pymunk")
    )
    # Overlapping ticks blend in the order of contacts, which pymunk 7 changes.
    assert np.abs(ours.astype(int) - theirs).mean() <= (0 if PYMUNK_6 else 0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"legacy": True, "damping": 0.3, "block_cog": (9, 20)}, {"solid_walls": True}]
)
def test_engines_agree_on_new_episodes(options):
    ours, theirs = (
        envcore.make_vec(STATE, 24, engine=e, **options) for e in ("compiled", "pymunk")
    )
    obs, rng = ours.reset(seed=7000)[0], np.random.default_rng(0)
    theirs.reset(seed=7000)
    compared = np.ones(24, bool)
    for _ in range(150):
        if not PYMUNK_6:
            compared &= np.abs(obs[:, 2:4] - 256).max(axis=1) < 90
        actions = chase(obs, rng)
        obs, expected = ours.step(actions)[0], theirs.step(actions)[0]
        gap = np.abs(obs - expected)[compared]
        assert (np.minimum(gap, abs(gap - math.tau)) <= 1e-6).all()


@pytest.mark.slow
def test_every_public_frame_is_drawn_exactly(public_store):
    demos = load_demos(public_store)
    replayer, start = Replayer(demos), 0
    for scenes in scenes_in_order(replayer, 161):
        assert np.array_equal(replayer.draw(scenes, 96, 96), demos.read("img", start, start + 161))
        start += len(scenes)
    assert start == 25_650


def test_engines_agree_when_a_block_slides_from_inside_a_solid_wall_into_a_corner():
    options = {
        "solid_walls": True,
        "damping": 1,
        "reset_to_state": (454.7735763439782, 463.7870864425258, 512.0, 0.0, 0.0),
    }
    ours, theirs = (envcore.make(STATE, engine=e, **options) for e in ("compiled", "pymunk"))
    assert_allclose(ours.reset()[0], theirs.reset()[0], **CLOSE)
    actions = [
        [475.81137556440734, -6.462955413588862],
        [479.5581694510378, 50.29485172913359],
        [446.4174756263783, 30.707511610100727],
        [414.0224870757432, -5.739083068328334],
        [307.66805356433866, -22.59406645870559],
        [213.063070779803, -65.90359119309468],
        [51.16196436856373, 6.602557753661827],
    ]
    for action in actions if PYMUNK_6 else []:
        assert_allclose(ours.step(action)[0], theirs.step(action)[0], **CLOSE)
