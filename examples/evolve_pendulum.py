"""Evolve a linear policy for Brax's InvertedPendulum, and save its GIF."""

import argparse

import jax
import jax.numpy as jnp

from envcore_brax import BraxConfig, BraxTask

POPULATION, PARENTS, GENERATIONS = 128, 12, 40


def act(weights: jax.Array, obs: jax.Array) -> jax.Array:
    return weights @ obs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gif", default="pendulum.gif")
    parser.add_argument("--steps", type=int, default=1000, help="the length of an episode")
    args = parser.parse_args()
    task = BraxTask(
        BraxConfig("inverted_pendulum", episode_length=args.steps, output_transform=jnp.tanh)
    )
    key, shape = jax.random.PRNGKey(0), (*task.output_shape, *task.input_shape)
    mean, spread = jnp.zeros(shape), jnp.ones(shape)
    for generation in range(GENERATIONS):
        key, noise_key, start_key = jax.random.split(key, 3)
        population = mean + spread * jax.random.normal(noise_key, (POPULATION, *shape))
        returns = task.evaluate_population(start_key, act, population)
        parents = jnp.argsort(-returns)[:PARENTS]
        mean, spread = population[parents].mean(0), population[parents].std(0) + 0.05
        print(f"generation {generation}: mean {returns.mean():.0f}, best {returns.max():.0f}")
        if returns[parents].min() == args.steps:
            break
    total = task.show(key, act, mean, args.gif, height=160, width=240, duration=0.04)
    print(f"return on a new start: {total:.0f}; saved {args.gif}")


if __name__ == "__main__":
    main()
