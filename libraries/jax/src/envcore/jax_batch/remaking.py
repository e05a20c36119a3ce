"""Carries a task, which holds compiled code, through a copy or a pickle of its env."""

import contextlib
from typing import Any, Self

from gymnasium.envs.registration import EnvSpec, load_env_creator

from envcore.jax_batch.task import JaxTask
from envcore.toolkit.aliases import OptionDict

_GYMNASIUMS_OWN = ("vectorization_mode", "vector_kwargs", "wrappers")


class TaskReference:
    """A copy shares the task. A pickle holds the id and options that make it, if it has them."""

    def __init__(self, task: JaxTask, spec: EnvSpec | None = None, is_batch: bool = False) -> None:
        self.task, self._spec, self._is_batch = task, spec, is_batch

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if (spec := self._spec) is None:
            return TaskReference, (self.task,)
        options = {key: value for key, value in spec.kwargs.items() if key not in _GYMNASIUMS_OWN}
        return _remade, (spec.vector_entry_point if self._is_batch else spec.entry_point, options)


def _remade(entry_point: Any, options: OptionDict) -> TaskReference:
    creator: Any = load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point
    with contextlib.closing(creator(**options)) as env:
        return TaskReference(env.unwrapped.task)
