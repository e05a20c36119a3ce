"""Brax's PPO on Push-T. It trains on a shaped reward, and prints Push-T's own returns.

Few random actions change the coverage, so PPO learns little from that reward alone.
"""

import argparse

import jax.numpy as jnp
from brax.envs import Wrapper
from brax_ppo import train

import envcore


def progress(state):
    """Rises as the agent nears the block, and as the block nears and covers the goal."""
    block, goal = state.info["block_pose"][:2], state.info["goal_pose"][:2]
    to_block = jnp.maximum(jnp.linalg.norm(state.info["pos_agent"] - block), 80)
    return 20 * state.metrics["coverage"] - jnp.linalg.norm(goal - block) / 10 - to_block / 30


class Shaped(Wrapper):
    """Pays for each step's progress."""

    def step(self, state, action):
        after = self.env.step(state, action)
        return after.replace(reward=progress(after) - progress(state))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5_000_000)
    steps, options = parser.parse_args().steps, {"relative_actions": True}
    env = envcore.make_jax("pusht/PushTKeypoints-v0", **options)
    train(Shaped(env), steps, eval_env=env, num_eval_envs=512, discounting=0.95, gae_lambda=0.8)
    random = envcore.evaluate("pusht/PushTKeypoints-v0", episodes=512, options=options)
    print(f"random: return {random.summary['metrics']['return']['mean']:.1f}")
