"""A seed decides its episode in any batch, or the env is refused."""

import random

import gymnasium
import numpy as np
import pytest

import envcore

ID = "SeedsDraws-v0"
SHARED = {}


class Draws(gymnasium.Env):
    """Pays three draws, from the generator that `source` names."""

    observation_space = action_space = gymnasium.spaces.Box(-1, 1)
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, source="own", render_mode=None):
        self.source, self.render_mode = source, render_mode
        self.stream = np.random.default_rng(0 if source == "stream" else None)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None and self.source in ("numpy", "random"):
            np.random.seed(seed), random.seed(seed)
        if seed is not None:
            SHARED["generator"], self.seed = np.random.default_rng(seed), seed
        return np.zeros(1, "f"), {}

    def step(self, action):
        draw = {
            "own": self.np_random.random,
            "numpy": np.random.random,
            "unseeded numpy": np.random.random,
            "random": random.random,
            "shared": SHARED["generator"].random,
        }.get(self.source, self.stream.random)()
        info = {"bonus": max(0, 0.75 * bool(self.seed)), "deep": {"flag": self.seed / 2 or False}}
        return np.zeros(1, "f"), draw, False, False, info

    def render(self):
        return np.zeros((16, 16, 3), np.uint8)


@pytest.fixture(autouse=True)
def spec(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec(ID, Draws, max_episode_steps=3)
    monkeypatch.setitem(gymnasium.registry, ID, spec)
    return spec


def noisy(envs):
    return lambda obs: np.random.uniform(-1, 1, envs.action_space.shape) * random.random()


def returns(source, **keywords):
    keywords = {"policy": noisy, "episodes": 6, "options": {"source": source}, **keywords}
    return [row["return"] for row in envcore.evaluate(ID, **keywords).episodes]


@pytest.mark.parametrize("num_envs", [1, 4])
@pytest.mark.parametrize(
    ("source", "generator"),
    [
        ("numpy", np.random.RandomState),
        ("unseeded numpy", np.random.RandomState),
        ("random", random.Random),
        ("shared", np.random.default_rng),
    ],
)
def test_a_generator_that_envs_share_gives_each_its_own_seeds_draws(source, generator, num_envs):
    expected = [sum(one.random() for _ in range(3)) for one in map(generator, range(6))]
    assert returns(source, num_envs=num_envs) == pytest.approx(expected)


@pytest.mark.parametrize("num_envs", [1, 4])
@pytest.mark.parametrize("source", ["stream", "entropy"])
def test_an_env_that_ignores_its_seed_is_refused(source, num_envs):
    with pytest.raises(envcore.OptionError, match=r"does not follow from its seed.*--unseeded"):
        returns(source, num_envs=num_envs)


@pytest.mark.parametrize("declared", [False, True])
def test_unseeded_episodes_are_one_envs_draws_also_when_resumed(spec, tmp_path, declared):
    spec.nondeterministic = declared
    keywords = {"unseeded": not declared, "num_envs": 4, "out": tmp_path}
    expected = np.random.default_rng(0).random((6, 3)).sum(axis=1)
    assert returns("stream", episodes=2, **keywords) == pytest.approx(expected[:2])
    assert returns("stream", **keywords) == pytest.approx(expected)
    with pytest.raises(envcore.OptionError, match="Leave out --ray"):
        returns("stream", unseeded=not declared, ray="local")


def test_a_filmed_unseeded_episode_is_not_drawn_twice(tmp_path):
    filmed = returns("stream", unseeded=True, video=tmp_path / "first.gif")
    assert filmed == returns("stream", unseeded=True)


@pytest.mark.parametrize("wrappers", [[], [gymnasium.wrappers.vector.DictInfoToList]])
def test_an_info_keeps_its_value_whatever_the_first_envs_type(wrappers):
    rows = envcore.evaluate(ID, episodes=4, record=["bonus"], wrappers=wrappers).episodes
    assert [row["final_bonus"] for row in rows] == [0, 0.75, 0.75, 0.75]


@pytest.mark.parametrize("mode", ["sync", pytest.param("async", marks=pytest.mark.posix)])
def test_so_it_does_in_any_batch_of_single_envs(mode):
    envs = envcore.make_vec(ID, 3, vectorization_mode=mode)
    envs.reset(seed=0)
    assert envs.step(envs.action_space.sample())[-1]["deep"]["flag"].tolist() == [0, 0.5, 1]
    envs.close()
