"""Envs whose options may change their time limit from the one that their id was registered with.

They implement `envcore.hookspecs.ChoosesTimeLimit`.
"""

import warnings

from envcore._host.aliases import OptionDict, OptionMap, ResetResult
from envcore.batching import batch_options
from envcore.hookspecs import AnyEnv
from envcore.jax_batch.envs import JaxEnv, JaxVectorEnv
from envcore.jax_batch.options import JaxOptions
from envcore.jax_batch.task import JaxTask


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
        return (
            JaxEnv(task, options)
            if steps == registered
            else _Single(task, options, steps, registered)
        )
    episodes = batch_options(given)
    if episodes.get("max_episode_steps", registered) == registered:
        episodes["max_episode_steps"] = steps
    return _Batch(task, num_envs, options, **episodes)


class _Single(JaxEnv):
    """A single env whose length is not its id's. It warns if Gymnasium may cut it short."""

    def __init__(
        self, task: JaxTask, options: JaxOptions, steps: int, registered: int | None
    ) -> None:
        super().__init__(task, options, steps)
        self._steps, self._registered = steps, registered
        self._may_be_cut = registered is not None and steps > registered

    def choose_limit(self, explicit: int | None) -> int:
        self._may_be_cut = False
        self.batch.set_limit(None if explicit else self._steps)
        return explicit or self._steps

    def reset(self, *, seed: int | None = None, options: OptionDict | None = None) -> ResetResult:
        if self._may_be_cut:
            self._may_be_cut = False
            warnings.warn(
                f"Gymnasium ends a single {self.task.name} after {self._registered} steps, unless "
                f"you also pass max_episode_steps={self._steps}, or use envcore.make.",
                stacklevel=2,
            )
        return super().reset(seed=seed, options=options)


class _Batch(JaxVectorEnv):
    """A batch that obeys a user's limit even where that equals the id's."""

    def choose_limit(self, explicit: int | None) -> int | None:
        if explicit is not None:
            self.max_episode_steps = explicit if explicit > 0 else None
        return self.max_episode_steps
