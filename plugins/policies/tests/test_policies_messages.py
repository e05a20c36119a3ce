"""What a server is sent: prompts and entries of the info, and pictures in its layout."""

import hashlib
import subprocess

import gymnasium
import numpy as np
import processes
import pytest
from gymnasium.spaces import Box, Dict
from numpy.testing import assert_array_equal
from policy_helpers import DRIFT, Drift, returns
from test_policies_client import scripted, serving

import envcore
from envcore_policies import wire
from envcore_policies.pictures import PictureLayout

TOLD = "PoliciesTold-v0"


def picture(height, width):
    return (np.arange(height * width * 3) ** 2 % 251).astype(np.uint8).reshape(height, width, 3)


class Told(Drift):
    """Its reset tells a sentence and a goal, and each step the time of a clock."""

    observation_space = Dict(image=Box(0, 255, (6, 8, 3), np.uint8))

    def __init__(self):
        self.action_space = Box(-9, 9, (2,))

    def reset(self, *, seed=None, options=None):
        return {"image": picture(6, 8)}, {"prompt": f"go {seed}", "goal": np.array([seed or 0, 1])}

    def step(self, action):
        return (
            {"image": picture(6, 8)},
            0.0,
            False,
            False,
            {"clock": np.random.default_rng().random()},
        )


@pytest.fixture
def sent(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec(TOLD, Told, max_episode_steps=2)
    monkeypatch.setitem(gymnasium.registry, TOLD, spec)

    def messages(**options):
        with scripted(lambda *_: wire.pack({"actions": np.zeros(2)})) as (address, log):
            envcore.evaluate(TOLD, address, episodes=3, num_envs=2, policy_options=options)
        return log["asked"]

    return messages


def test_each_episodes_prompt_and_goal_are_sent_at_every_step(sent):
    asked = sent(keys={"goal": "info/goal"})
    assert [one["prompt"] for one in asked] == [f"go {seed}" for seed in (0, 1, 0, 1, 2, 2)]
    assert [one["goal"][0] for one in asked] == [0, 1, 0, 1, 2, 2]
    assert {one["prompt"] for one in sent(prompt="mine")} == {"mine"}
    with pytest.raises(envcore.PolicyError, match="info has no such entry"):
        sent(keys={"goal": "info/gaol"})


def test_pictures_are_padded_and_turned_on_request(sent):
    (first, *_) = sent(picture_size=8, channels_first=True)
    expected = np.pad(picture(6, 8), [(1, 1), (0, 0), (0, 0)]).transpose(2, 0, 1)
    assert_array_equal(first["observation/image"], expected)
    with pytest.raises(envcore.PolicyError, match="message has none"):
        sent(picture_size=8, keys={"goal": "info/goal"})


# Digests of what `resize_with_pad` of openpi's client gave for these pictures.
@pytest.mark.parametrize(
    ("shape", "digest"),
    [
        ((480, 640), "40b098d89bbd0571"),
        ((96, 96), "9b19fb64af9b445e"),
        ((333, 101), "8f132fa3f54eb83e"),
    ],
)
def test_a_resized_picture_has_the_bytes_of_openpis(shape, digest):
    resized = PictureLayout(224)(picture(*shape))
    assert hashlib.sha256(resized.tobytes()).hexdigest()[:16] == digest


@pytest.mark.slow
def test_serve_hands_the_prompt_to_a_policy_that_reads_the_info(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\n"
        "def make(envs): return lambda obs, info: np.full((1, 2), len(info.get('prompt', 'x')[0]))"
    )
    command, variables = serving(f"{tmp_path}/mine.py:make")
    with processes.started(*command, env=variables, stdout=subprocess.PIPE) as server:
        address = server.stdout.readline().split()[-1]
        for prompt, total in (("push", 72), (None, 18)):
            given = {"episodes": 1, "policy_options": {"prompt": prompt}}
            assert returns(envcore.evaluate(DRIFT, address, **given)) == [total]
