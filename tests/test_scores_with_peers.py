"""Scores and statistics with SciPy, torch and the plugins."""

import math
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from processes import printed_by
from scipy import optimize, stats

import envcore
from envcore.evaluation.comparing import statistics


def their_sign_flip(differences, resamples):
    return stats.permutation_test(
        (differences,), np.mean, permutation_type="samples", n_resamples=resamples, rng=0
    ).pvalue


@given(gains=st.integers(0, 3000), losses=st.integers(1, 3000))
@example(gains=15, losses=1060)
def test_mcnemar_is_exact_and_equals_scipys(gains, losses):
    count = gains + losses
    tail = sum(math.comb(count, fewer) for fewer in range(min(gains, losses) + 1))
    found = statistics.mcnemar_p(np.repeat([1.0, 0, -1], [gains, 7, losses]))
    assert found == pytest.approx(min(2 * tail / 2**count, 1), rel=1e-8, abs=sys.float_info.min)
    if found > 1e-200:  # far below, SciPy's underflows to 0
        assert found == pytest.approx(stats.binomtest(gains, count).pvalue, rel=1e-8, abs=0)


@given(st.lists(st.integers(-9, 9), min_size=2, max_size=11))
def test_the_sign_flip_test_of_few_seeds_is_exact(values):
    differences = np.array(values) / 8
    assert statistics.sign_flip_p(differences) == pytest.approx(
        their_sign_flip(differences, np.inf)
    )


@pytest.mark.parametrize("size", [30, 300, 12_000])
@pytest.mark.parametrize("kind", ["skewed", "flags"])
def test_resampled_figures_agree_with_scipys(kind, size):
    rng = np.random.default_rng(size)
    differences = (
        rng.exponential(1, size) - 1 if kind == "skewed" else rng.choice([-1.0, 0, 0, 1], size)
    )
    mean, spread, skew = differences.mean(), differences.std(ddof=1), stats.skew(differences)

    def halls_end(point):
        def miss(error):
            cubic = error + skew * error**2 / 3 + skew**2 * error**3 / 27 + skew / (6 * size)
            return math.sqrt(size) * cubic - stats.t.ppf(point, size - 1)

        return mean - spread * optimize.brentq(miss, -10, 10)

    low, high = stats.ttest_1samp(differences, 0).confidence_interval()
    assert statistics.paired(differences, False).interval == pytest.approx(
        [min(low, halls_end(0.975)), max(high, halls_end(0.025))], rel=1e-5
    )
    if size < 1000:
        expected = their_sign_flip(differences, 20_000)
    else:
        expected = stats.ttest_1samp(differences, 0).pvalue
    assert statistics.sign_flip_p(differences) == pytest.approx(expected, abs=0.025)


def test_normalised_rewards_are_not_what_is_scored(tmp_path):
    keywords = {
        "episodes": 4,
        "wrappers": [("baselines_norm/normalize", {"training": True})],
        "out": tmp_path,
    }
    result = envcore.evaluate("Pendulum-v1", **keywords)
    assert result.episodes == envcore.evaluate("Pendulum-v1", episodes=4).episodes
    assert round(result.summary["metrics"]["return"]["mean"]) == -1086
    assert envcore.evaluate("Pendulum-v1", **keywords).summary["reward"] == "original_reward"
    old = shutil.copytree(Path(__file__).parent / "data/normalized_run_v1", tmp_path / "old")
    with pytest.raises(envcore.DataError, match="had scaled them"):
        envcore.evaluate("Pendulum-v1", wrappers=["baselines_norm/normalize"], out=old)


def damping(envs):
    return lambda obs: -obs[:, 2:]


def test_a_policy_is_scored_under_its_saved_statistics(tmp_path, recwarn):
    name, file = "baselines_norm/normalize", tmp_path / "stats.npz"
    trained = envcore.make_vec("Pendulum-v1", 4, wrappers=[(name, {"clip_obs": 1})])
    trained.reset(seed=0)
    for _ in range(50):
        trained.step(np.ones((4, 1), "f"))
    trained.save(file)
    env, total = trained.twin(envcore.make("Pendulum-v1")), 0
    obs, _ = env.reset(seed=2)
    for _ in range(200):
        obs, *_, info = env.step(-obs[2:])
        total += info["original_reward"]

    def scored(**options):
        result = envcore.evaluate("Pendulum-v1", damping, episodes=3, wrappers=[(name, options)])
        return result.episodes[2]["return"]

    assert scored(stats=file) == pytest.approx(total, rel=1e-9)
    assert scored(stats=file, training=True) != pytest.approx(total, rel=1e-6)
    assert scored(stats=file, clip_obs=0.1) != pytest.approx(total, rel=1e-6)
    assert not recwarn
    with pytest.raises(envcore.OptionError, match="stats=FILE"):
        scored()
    with pytest.raises(envcore.DataError, match="absent"):
        scored(stats=tmp_path / "absent.npz")


def torch_noise(envs, scale=1.0):
    return lambda obs: scale * torch.randn(envs.num_envs, 1)


def test_torchs_generator_and_tensors_as_options(tmp_path):
    def scored(scale, **keywords):
        options = {"scale": torch.tensor(scale, dtype=torch.bfloat16, requires_grad=True)}
        return envcore.evaluate(
            "Pendulum-v1", torch_noise, policy_options=options, max_steps=5, **keywords
        )

    state = torch.get_rng_state()
    first = scored(1.0, out=tmp_path).episodes
    assert torch.equal(torch.get_rng_state(), state)
    torch.rand(1)
    assert scored(1.0).episodes == first and scored(1.0, out=tmp_path).reused == 32
    with pytest.raises(envcore.DataError, match="scale has changed"):
        scored(2.0, out=tmp_path)


@pytest.mark.slow
def test_torch_is_seeded_if_the_factory_imports_it_and_never_imported_otherwise():
    code = """
    import sys, envcore
    def make(envs):
        import torch
        bias = torch.randn(1)
        return lambda obs: bias + torch.randn(envs.num_envs, 1)
    envcore.evaluate("Pendulum-v1", max_steps=3)
    print("torch" in sys.modules)
    first, second = (envcore.evaluate("Pendulum-v1", make, max_steps=3).episodes for _ in range(2))
    print(first == second)
    """
    assert printed_by(code).split() == ["False", "True"]


def test_a_suite_whose_factory_first_imports_torch_scores_as_its_single_runs():
    code = """
    import envcore
    def make(envs):
        import torch
        bias = torch.randn(1)
        return lambda obs: bias.expand(envs.num_envs, 1)
    suite = envcore.evaluate_suite(["Pendulum-v1"], make, max_steps=3).tasks["Pendulum-v1"]
    print(suite.episodes == envcore.evaluate("Pendulum-v1", make, max_steps=3).episodes)
    """
    assert printed_by(code) == "True\n"
