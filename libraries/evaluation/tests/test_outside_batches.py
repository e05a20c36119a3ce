"""Scoring an id that is no plugin's, and brings a batch of its own."""

import json

import gymnasium
import pytest
from gymnasium.vector import SyncVectorEnv

import envcore

ID = "Outside-v0"


class Dice(gymnasium.Env):
    """Pays its draws, and 100 more a step in the id's own batch. It succeeds in its last step."""

    observation_space, action_space = gymnasium.spaces.Box(0, 1), gymnasium.spaces.Discrete(2)

    def __init__(self, bonus=0):
        self.bonus = bonus

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.integers(2, 6)
        return self.np_random.random(1, "float32"), {"is_success": False}

    def step(self, action):
        self.left -= 1
        obs = self.np_random.random(1, "float32")
        return obs, obs.item() + self.bonus, self.left == 0, False, {"is_success": self.left == 0}


def fit(mode):
    return lambda num_envs, max_episode_steps: SyncVectorEnv(
        [lambda: Dice(100)] * num_envs, autoreset_mode=gymnasium.vector.AutoresetMode(mode)
    )


def faulty(fault):
    class Faulty(SyncVectorEnv):
        def reset(self, *, seed=None, options=None):
            return super().reset(**{"seed": seed, "options": options, fault: None})

    return lambda num_envs, max_episode_steps: Faulty([lambda: Dice(100)] * num_envs)


@pytest.fixture
def register():
    yield lambda single, batch: gymnasium.register(
        ID, single, vector_entry_point=batch, max_episode_steps=9
    )
    del gymnasium.registry[ID]


def rows(**keywords):
    return envcore.evaluate(ID, **{"episodes": 7, **keywords}).episodes


@pytest.mark.parametrize("mode", ["Disabled", "NextStep", "SameStep"])
@pytest.mark.parametrize("num_envs", [1, 3])
def test_its_own_batch_is_used_if_it_takes_seeds_and_masks(register, mode, num_envs):
    register(Dice, fit(mode))
    singles = rows(options={"vectorization_mode": "sync"})
    own = rows(num_envs=num_envs)
    assert [row["return"] - 100 * row["length"] for row in own] == pytest.approx(
        [row["return"] for row in singles]
    )
    assert all(row["success"] for row in own)


def test_a_batch_alone_is_enough(register):
    register(None, fit("NextStep"))
    assert min(row["max_reward"] for row in rows()) > 100


@pytest.mark.parametrize(("fault", "cause"), [("seed", "own seed"), ("options", "reset_mask")])
def test_an_unfit_batch_gives_way_to_single_envs_or_is_refused(register, fault, cause):
    register(Dice, faulty(fault))
    assert rows() == rows(options={"vectorization_mode": "sync"})
    gymnasium.registry[ID].entry_point = None
    with pytest.raises(envcore.OptionError, match=f"{cause}. Its reset must"):
        rows()


def test_a_folder_of_an_earlier_release_goes_on_with_single_envs(register, tmp_path):
    register(Dice, None)
    expected = rows()
    rows(episodes=2, out=tmp_path)
    settings = json.loads((tmp_path / "settings.json").read_text())
    del settings["may_use_own_batch"]
    (tmp_path / "settings.json").write_text(json.dumps(settings))
    gymnasium.registry[ID].vector_entry_point = fit("Disabled")
    assert rows(episodes=4, out=tmp_path) == expected[:4]
    assert rows(out=tmp_path) == expected
