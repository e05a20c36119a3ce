"""The training env with 1,024 envs, over 1,000 steps so that each env pays for one new start.

The peers are `jit(vmap(step))` with `impl="jax"`, and upstream's torch wrapper.
Neither draws starts.
A CheetahRun start takes 200 physics steps to settle, a fifth of an episode. That alone puts it at
about 0.83x of a loop without starts.
"""

import contextlib
import sys

import jax
import torch
from measuring import rates, report_ratio
from mujoco_playground import wrapper_torch

from envcore_playground import make_env

NUM_ENVS, ROUNDS, OUR_STEPS = 1024, 10, 100


def compare(name: str, peer_steps: int) -> None:
    ours, _ = make_env(name, 0, NUM_ENVS, 1, impl="jax")
    tensors = torch.rand(OUR_STEPS, NUM_ENVS, ours.num_actions) * 2 - 1
    arrays = [jax.numpy.asarray(tensor.numpy()) for tensor in tensors[:peer_steps]]
    step = jax.jit(jax.vmap(ours.upstream.step))
    states = [
        jax.jit(jax.vmap(ours.upstream.reset))(jax.random.split(jax.random.PRNGKey(0), NUM_ENVS))
    ]
    with contextlib.redirect_stdout(sys.stderr):
        wrapped = wrapper_torch.RSLRLBraxWrapper(
            ours.upstream, NUM_ENVS, 0, ours.max_episode_steps, 1
        )
    ours.reset(), wrapped.reset()

    def bare() -> int:
        for action in arrays:
            states[0] = step(states[0], action)
        jax.block_until_ready(states)
        return NUM_ENVS * peer_steps

    peers = {
        "bare": bare,
        "torch": lambda: NUM_ENVS * len([wrapped.step(a) for a in tensors[:peer_steps]]),
    }
    rates(peers, 1)
    found = rates(
        {**peers, "ours": lambda: sum(len(ours.step(a)[0]) for a in tensors)}, ROUNDS, pooled=True
    )
    report_ratio(f"{name} against the bare loop", found["ours"], found["bare"], 0.9)
    report_ratio(f"{name} against upstream's torch wrapper", found["ours"], found["torch"], 1)


if __name__ == "__main__":
    compare("CartpoleBalance", 100)
    compare("CheetahRun", 30)
