"""The JAX batch with torch and the normaliser."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from toy_task import COUNT, batch

import envcore
from envcore.jax_batch.arrays import exporter

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(
    ("array_type", "kind", "tolerance"), [("torch", torch.Tensor, 1e-6), ("jax", jax.Array, 1e-4)]
)
def test_the_normaliser_keeps_each_kind_of_array(mode, array_type, kind, tolerance):
    plain, other = (
        envcore.wrap(
            envcore.wrap(batch(mode, array_type=name), "baselines_norm/clip_actions"),
            "baselines_norm/normalize",
        )
        for name in ("numpy", array_type)
    )
    plain.reset(seed=0), other.reset(seed=0)
    real_steps, ended = 0, np.zeros(COUNT, bool)
    for actions in np.random.default_rng(0).uniform(0, 2, (12, COUNT, 1)).astype(np.float32):
        expected = plain.step(actions)
        obs, reward, _, _, info = other.step(
            torch.tensor(actions) if array_type == "torch" else jnp.array(actions)
        )
        assert all(
            isinstance(one, kind)
            for one in (obs, reward, info["original_obs"], other.obs_stats.mean)
        )
        assert_allclose(
            np.column_stack([obs, reward]), np.column_stack(expected[:2]), atol=tolerance
        )
        real_steps += COUNT - ended.sum() * (mode == "NextStep")
        ended = expected[2] | expected[3]
    assert other.return_stats.count == pytest.approx(real_steps, abs=1e-3)
    mask = np.arange(COUNT) < 7
    assert_allclose(
        *(envs.reset(options={"reset_mask": mask})[0] for envs in (plain, other)), atol=tolerance
    )


def test_the_dlpack_exchange_that_accelerators_use():
    assert exporter("torch")(jnp.array([True, False])).tolist() == [True, False]


def test_bad_tensor_actions_name_the_env():
    envs, actions = batch(array_type="torch"), torch.zeros(COUNT, 1, dtype=torch.bfloat16)
    envs.reset(seed=0)
    actions[7] = torch.nan
    with pytest.raises(envcore.ActionError, match="env 7"):
        envs.step(actions)
    assert envs.step(actions.nan_to_num())[0][:, 1].tolist() == [1] * COUNT
