"""Envs whose options may change their time limit from the one that their id was registered with.

They implement `envcore.hookspecs.ChoosesTimeLimit`.
"""

from envcore.batching import batch_options
from envcore.hookspecs import AnyEnv
from envcore.jax_batch.envs import JaxEnv, JaxVectorEnv
from envcore.jax_batch.options import JaxOptions
from envcore.jax_batch.task import JaxTask
from envcore.toolkit.aliases import OptionMap


def env_with_length(
    task: JaxTask,
    num_envs: int | None,
    options: JaxOptions,
    given: OptionMap,
    steps: int,
    registered: int | None,
) -> AnyEnv:
    """Make an env or batch whose episodes last `steps`, unless the user gives a limit.

    Args:
        task: The simulator.
        num_envs: As `make_env` was given it.
        options: Checked.
        given: The dict that `make_env` was given.
        steps: The length that follows from the options.
        registered: The id's own limit, if it has one.
    """
    if num_envs is None:
        return _Single(task, options, steps)
    episodes = batch_options(given)
    if episodes.get("max_episode_steps", registered) == registered:
        episodes["max_episode_steps"] = steps
    return _Batch(task, num_envs, options, **episodes)


class _Single(JaxEnv):
    """A single env that chooses the limit which Gymnasium's wrapper enforces."""

    def __init__(self, task: JaxTask, options: JaxOptions, steps: int) -> None:
        super().__init__(task, options)
        self._steps = steps

    def choose_limit(self, explicit: int | None) -> int:
        return explicit or self._steps


class _Batch(JaxVectorEnv):
    """A batch that obeys a user's limit even where that equals the id's."""

    def choose_limit(self, explicit: int | None) -> int | None:
        if explicit is not None:
            self.max_episode_steps = explicit if explicit > 0 else None
        return self.max_episode_steps
