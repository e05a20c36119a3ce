"""A dotted key on the command line reaches inside an option that the env declares."""

import gymnasium
import pytest
from gymnasium.envs.classic_control import CartPoleEnv

import envcore
from envcore.cli.main import main

MADE_WITH = []


def open_to_all(config=None, **others):
    MADE_WITH.append({"config": config, **others})
    return CartPoleEnv()


@pytest.fixture
def run(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Open-v0", open_to_all, max_episode_steps=2)
    monkeypatch.setitem(gymnasium.registry, "Open-v0", spec)
    return lambda *options: main(
        ["run", "Open-v0", "--episodes=1", *(f"--option={option}" for option in options)]
    )


def test_a_declared_option_gets_the_rest_as_its_key_and_others_stay_whole(run):
    assert run('config={"a": 1}', "config.b.c=2", "other.d=3") == 0
    assert MADE_WITH[-1] == {"config": {"a": 1, "b.c": 2}, "other.d": 3}


@pytest.mark.parametrize("first", ["config=3", 'config={"a": 1}'])
def test_a_key_that_is_set_twice_is_refused(run, first, capsys):
    assert run(first, "config.a=2") == 1
    assert "Give it once" in capsys.readouterr().err


def test_python_passes_it_whole(run):
    envcore.evaluate("Open-v0", episodes=1, options={"config.a": 1})
    assert MADE_WITH[-1] == {"config": None, "config.a": 1}
