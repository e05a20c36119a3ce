"""Answers a task's calls of upstream's functions with our own, while JAX traces it."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

from envcore.toolkit.patching import LOCK, patched_for_this_thread
from envcore_playground.upstream_types import UpstreamEnv


class Answers:
    """Our replacements for some functions, under every name that a task may call them by."""

    def __init__(self, task: UpstreamEnv, answers: Callable[[], Mapping[Any, Any]]) -> None:
        with LOCK:  # so that `answers` names the real functions, and no other thread's
            by_id = {id(function): answer for function, answer in answers().items()}
            modules = [
                module
                for name, module in list(sys.modules.items())
                if type(module) is ModuleType and not name.startswith("mujoco.mjx.")
            ]
            self._places = [
                (owner, name, by_id[id(value)])
                for owner in (task, *modules)
                for name, value in list(vars(owner).items())
                if id(value) in by_id
            ]

    @contextlib.contextmanager
    def given(self) -> Iterator[None]:
        """Answer this thread's calls, for the length of a block."""
        with contextlib.ExitStack() as stack:
            for owner, name, answer in self._places:
                stack.enter_context(patched_for_this_thread(owner, name, answer))
            yield
