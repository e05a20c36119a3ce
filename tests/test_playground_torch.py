"""Both `make_env` functions."""

import av
import jax
import numpy as np
import pytest
import torch

from envcore_playground import fasttd3, make_env, upstream
from envcore_playground.settings import TUNED_SCALES, TaskOptions
from envcore_playground.tasks import HUMANOIDS

pytestmark = pytest.mark.slow

SHORT = {"config_overrides": {"episode_length": 10}}


def cartpoles(**options):
    return make_env("CartpoleBalance", 1, 32, 32, device_rank=0, **SHORT, **options)


def test_time_outs_spread_out_and_the_last_observation_is_kept():
    train, _ = cartpoles()
    assert (train.num_obs, train.num_privileged_obs, train.num_actions, train.asymmetric_obs) == (
        5,
        None,
        1,
        False,
    )
    before, ends = train.reset(), []
    for _ in range(20):
        obs, _, done, again, info = train.step(torch.ones(32, 1))
        raw = info["observations"]["raw"]["obs"]
        assert torch.equal(done, again) and torch.equal(done, info["time_outs"])
        assert torch.equal((raw != obs).any(dim=1), done.bool())
        assert (raw[:, 3] > before[:, 3]).all()  # the cart has sped up, in ended episodes too
        before = obs
        ends.append(done)
    assert torch.equal(torch.stack(ends[:10]), torch.stack(ends[10:]))
    assert 0 < max(step.sum() for step in ends) < 12 and 0 < info["log"]["reward/upright"] <= 1


def test_tensors_belong_to_the_caller():
    def run(scribble, action):
        train, _ = cartpoles(step_values=4)
        kept = [(obs := train.reset(), obs.clone())]
        for _ in range(12):
            obs, reward, done, info = train.step(action)
            tensors = (obs, reward, done, info["observations"]["raw"]["obs"], info["time_outs"])
            for tensor in tensors:
                kept.append((tensor, tensor.clone()))
                if scribble:
                    tensor.fill_(np.nan)
        assert scribble or all(torch.equal(*pair) for pair in kept)
        return torch.cat([copy.flatten() for _, copy in kept])

    odd = torch.full((32, 2), 0.5, dtype=torch.float64, requires_grad=True)[:, :1]
    assert torch.equal(run(False, torch.full((32, 1), 0.5)), run(True, odd))


def test_evaluation_repeats_its_starts_never_resets_and_films(tmp_path):
    train, evaluation = cartpoles()
    starts = evaluation.reset()
    results = [evaluation.step(torch.ones(32, 1)) for _ in range(13)]
    assert [bool(result[2].all()) for result in results] == [False] * 9 + [True] * 4
    assert results[-1][4] is None and (results[-1][0][:, 3] > results[9][0][:, 3]).all()
    assert torch.equal(evaluation.reset(), starts) and not torch.equal(train.reset(), starts)
    total = evaluation.save_video(tmp_path / "a.mp4", lambda obs: torch.ones(32, 1), 64, 48)
    assert total == pytest.approx(sum(result[1][0].item() for result in results[:10]))
    with av.open(str(tmp_path / "a.mp4")) as video:
        assert len(list(video.decode())) == 11


@pytest.mark.parametrize("name", HUMANOIDS)
def test_humanoid_configs(name):
    import jax

    plain, tuned, pushed = (
        upstream.load(name, TaskOptions(**options), jax.devices()[0]).env._config
        for options in ({}, {"use_tuned_reward": True}, {"use_push_randomization": True})
    )
    assert {key: tuned.reward_config.scales[key] for key in TUNED_SCALES} == TUNED_SCALES
    assert plain.reward_config.scales.action_rate == 0 and pushed.push_config.enable
    assert (plain.push_config.enable, plain.push_config.magnitude_range) == (False, [0, 0])


@pytest.mark.parametrize("impl", ["mujoco", pytest.param("jax", marks=pytest.mark.long)])
def test_g1_trains_offline(impl):
    train, evaluation = make_env(
        HUMANOIDS[0], 0, 2, 2, None, True, True, config_overrides={"episode_length": 4}, impl=impl
    )
    assert (train.num_obs, train.num_privileged_obs, train.asymmetric_obs) == (103, 216, True)
    assert (
        train.config.reward_config.scales.orientation,
        evaluation.config.reward_config.scales.orientation,
    ) == (-5, -2)
    assert not (train.config.push_config.enable or evaluation.config.push_config.enable)
    obs, critic = train.reset_with_critic_obs()
    masses = np.array(train.batch.carry.params["body_mass"])
    assert critic.shape == (2, 216) and np.abs(masses[0] - masses[1]).max() > 0.01
    last_action = slice(70, 99)  # the observation repeats it from `info`
    ended = torch.zeros(2, dtype=torch.bool)
    seen = []
    for _ in range(9):
        obs, reward, done, _, info = train.step(torch.full((2, 29), 0.25))
        assert obs.isfinite().all() and reward.isfinite().all() and not info["diverged"].any()
        assert torch.equal(info["observations"]["critic"][:, :103], obs)
        # Upstream observes before it stores an action, so a first step shows what `info` held.
        raw = info["observations"]["raw"]["obs"][:, last_action]
        assert not raw[ended].any() and not obs[done.bool(), last_action].any()
        seen.append((ended.any().item(), raw.max().item()))
        ended = done.bool()
    assert any(was for was, _ in seen) and max(most for _, most in seen) == 0.25
    assert info["log"]["reward/action_rate"] <= 0
    assert train.batch.task.source.engine == impl


def test_the_calls_of_fasttd3s_script():
    envs, eval_envs, render_env = fasttd3.make_env("CartpoleBalance", 1, 32, 32, 0, **SHORT)
    key, start = jax.random.PRNGKey(1), jax.jit(jax.vmap(envs.upstream.reset))
    for env, source in ((envs, jax.random.split(key)[0]), (eval_envs, key), (render_env, key)):
        expected = start(jax.random.split(source, env.num_envs)).obs
        np.testing.assert_allclose(env.reset(), expected, atol=1e-6)
    ends, states = [], []
    for _ in range(render_env.max_episode_steps):
        render_env.state.info["command"] = jax.numpy.array([[1.0, 0.0, 0.0]])
        states.append(render_env.state)
        obs, _, done, _ = render_env.step(torch.ones(1, 1))
        _, _, dones, infos = envs.step(torch.ones(32, 1))
        ends.append(infos["time_outs"].sum().item())
    assert ends == [0] * 9 + [32] and dones.all() and not done.any() and obs[0, 3] > 0.5
    frames = render_env.render_trajectory(states[::9])
    assert np.shape(frames) == (2, 480, 640, 3) and (frames[0] != frames[1]).any()
