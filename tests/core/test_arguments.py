"""Time limits and actions."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_plugin import plugin

import envcore
from envcore.actions import checked_action
from envcore.cli.main import main

NUMBER_TYPES = st.sampled_from(["i1", "u1", "i2", "u2", "i4", "i8", "u8", "f2", "f4", "f8"])


def balanced_steps(envs, most=520):
    obs = envs.reset(seed=0)[0]
    for step in range(1, most):
        obs, _, terminated, truncated, _ = envs.step((obs @ [0.1, 0.5, 9, 2] > 0).astype(int))
        assert not np.any(terminated)
        if np.any(truncated):
            return step
    return None


@pytest.mark.parametrize(("limit", "length"), [(None, 500), (-1, None), (np.int64(7), 7)])
@pytest.mark.parametrize("env_id", ["CartPole-v1", "gymnasium.envs:CartPole-v1"])
def test_gymnasiums_meaning_of_a_limit_on_its_own_envs(env_id, limit, length):
    assert balanced_steps(envcore.make(env_id, max_episode_steps=limit)) == length
    for mode in (None, "sync"):
        envs = envcore.make_vec(env_id, 2, max_episode_steps=limit, vectorization_mode=mode)
        assert balanced_steps(envs) == length


def test_and_on_a_plugins_batch_that_knows_nothing_of_it(site):
    site.add("good", plugin("good", "max_episode_steps=9,", "max_episode_steps=4,"))
    code = """
    import envcore, gymnasium
    for make_vec in (envcore.make_vec, gymnasium.make_vec):
        for limit in (None, -1, 3):
            envs = make_vec("good/Walk-v0", 2, max_episode_steps=limit)
            envs.reset()
            print(next((n for n in range(1, 30) if envs.step([[0, 0]] * 2)[3].all()), None))
    """
    assert site.run(code).split() == ["9", "None", "3"] * 2


@pytest.mark.parametrize("limit", [0, -2, 2.5, -1.0, "9", True])
@pytest.mark.parametrize("make", [envcore.make, envcore.make_vec])
def test_unusable_limits(make, limit):
    with pytest.raises(envcore.OptionError, match="max_episode_steps"):
        make("CartPole-v1", max_episode_steps=limit)


@given(values=st.lists(st.integers(0, 127), min_size=1), old=NUMBER_TYPES, new=NUMBER_TYPES)
def test_an_action_converts_between_any_number_types(values, old, new):
    action = checked_action(np.array(values, old), (len(values),), new)
    assert action.dtype == new and action.tolist() == values


@pytest.mark.parametrize(("value", "dtype"), [(2**31, "i4"), (-1, "u8"), (1.5, "i8"), (1e30, "i4")])
def test_an_integer_action_is_never_wrapped_or_cut(value, dtype):
    with pytest.raises(envcore.ActionError, match=r"for env 1 .* cannot hold"):
        checked_action([[0], [value]], (2, 1), dtype, batched=True)


def test_narrowing_to_a_float_stays_finite():
    assert checked_action(np.array([65535], "u2"), (1,), "f2").tolist() == [65504]
    assert checked_action([1e300], (1,), "f4").tolist() == [np.finfo("f4").max]


def test_a_flag_is_read_in_any_case_and_other_text_is_refused(capsys):
    def mean_return(word):
        code = main(["run", "CartPole-v1", f"--option=sutton_barto_reward={word}", "--json"])
        printed = capsys.readouterr()
        return printed.err if code else json.loads(printed.out)["metrics"]["return"]["mean"]

    assert mean_return("TRUE") == -1 and mean_return("FALSE") > 10
    assert "must be true or false, not the text 'no'" in mean_return("no")
