"""The global random generators of `random`, NumPy and torch, which many policies draw from."""

import contextlib
import importlib.util
import random
import sys
from collections.abc import Collection, Iterator
from importlib.machinery import ModuleSpec
from typing import Any

import gymnasium
import numpy as np

from envcore.toolkit.aliases import Action, Observation, ResetResult, SingleEnv, StepResult


def _torch() -> Any:
    return sys.modules.get("torch")


def generator_states(names: Collection[str] = ("random", "numpy", "torch")) -> dict[str, Any]:
    """Read the states of some global generators. Torch's is left out until it is imported."""
    states: dict[str, Any] = {}
    if "random" in names:
        states["random"] = random.getstate()
    if "numpy" in names:
        states["numpy"] = np.random.get_state()
    if "torch" in names and _torch():
        states["torch"] = _torch().get_rng_state()
    return states


def generators_moved_since(before: dict[str, Any]) -> tuple[str, ...]:
    """Name the global generators that were seeded, or drawn from, since these were their states."""

    def comparable(name: str, state: Any) -> object:
        if name == "random" or state is None:
            return state
        if name == "numpy":
            return [np.asarray(part).tolist() for part in state]
        return state.tolist()

    return tuple(
        name
        for name, state in generator_states().items()
        if comparable(name, state) != comparable(name, before.get(name))
    )


def _set_states(states: dict[str, Any]) -> None:
    if "random" in states:
        random.setstate(states["random"])
    if "numpy" in states:
        np.random.set_state(states["numpy"])
    if "torch" in states:
        _torch().set_rng_state(states["torch"])


class OwnGenerators(gymnasium.Wrapper[Observation, Action, Observation, Action]):
    """Gives an env a copy of the named global generators, which no other env or policy moves.

    With `seeds`, a reset's seed also goes to those of `random` and NumPy, and to the action space.
    """

    def __init__(self, env: SingleEnv, names: Collection[str], seeds: bool = False) -> None:
        super().__init__(env)
        self._names, self._states, self._seeds = names, generator_states(names), seeds

    @contextlib.contextmanager
    def _swapped_in(self) -> Iterator[None]:
        outside = generator_states(self._names)
        _set_states(self._states)
        try:
            yield
        finally:
            self._states = generator_states(self._names)
            _set_states(outside)

    def reset(self, **arguments: Any) -> ResetResult:
        with self._swapped_in():
            if self._seeds and (seed := arguments.get("seed")) is not None:
                random.seed(seed)
                np.random.seed(seed % 2**32)
                for space in (self.action_space, self.unwrapped.action_space):
                    space.seed(seed)
            return self.env.reset(**arguments)

    def step(self, action: Action) -> StepResult:
        with self._swapped_in():
            return self.env.step(action)


def seed_generators(seed: int) -> None:
    """Seed the global generators: torch's too, if it is imported."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if _torch():
        _torch().manual_seed(seed % 2**64)


def branch_generators(branch: int) -> None:
    """Reseed the global generators for one part of a run, from their state and `branch`."""
    random.seed(random.getrandbits(64) + branch)
    np.random.seed((int(np.random.randint(2**31)) + branch) % 2**32)
    if _torch():
        _torch().manual_seed((int(_torch().randint(2**62, (), device="cpu")) + branch) % 2**64)


@contextlib.contextmanager
def seeded_generators(seed: int) -> Iterator[None]:
    """Seed the global generators for a block, and restore their states afterwards.

    If the block imports torch, that is seeded too.
    """
    states, torch = generator_states(), _torch()
    if torch:
        torch_seed = torch.initial_seed()
        gpu_states = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    watcher = _TorchWatcher(seed)
    sys.meta_path.insert(0, watcher)
    try:
        seed_generators(seed)
        yield
    finally:
        sys.meta_path.remove(watcher)
        if torch:
            torch.manual_seed(torch_seed)  # for devices that had not been used yet
            torch.cuda.set_rng_state_all(gpu_states)
        elif _torch():
            _torch().seed()
        _set_states(states)


class _TorchWatcher:
    """Seeds torch as its import ends, which may be in the middle of a policy's factory."""

    def __init__(self, seed: int) -> None:
        self._seed, self._is_searching = seed, False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "torch" or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        loader: Any = spec and spec.loader
        if loader is not None:
            execute = loader.exec_module

            def execute_and_seed(torch: Any) -> None:
                loader.exec_module = execute  # which may be that of an enclosing block's watcher
                execute(torch)
                torch.manual_seed(self._seed % 2**64)

            loader.exec_module = execute_and_seed
        return spec
