"""The global random generators of `random`, NumPy and torch, which many policies draw from."""

import contextlib
import importlib.util
import random
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from typing import Any

import numpy as np

from envcore._host.running_imports import when_executed


def _torch() -> Any:
    return sys.modules.get("torch")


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
    python_state, numpy_state, torch = random.getstate(), np.random.get_state(), _torch()
    if torch:
        torch_seed, torch_state = torch.initial_seed(), torch.get_rng_state()
        gpu_states = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    watcher = _TorchWatcher(seed)
    sys.meta_path.insert(0, watcher)
    try:
        seed_generators(seed)
        yield
    finally:
        sys.meta_path.remove(watcher)
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        if torch:
            torch.manual_seed(torch_seed)  # for devices that had not been used yet
            torch.set_rng_state(torch_state)
            torch.cuda.set_rng_state_all(gpu_states)
        elif _torch():
            _torch().seed()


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
        if spec is not None:
            when_executed(spec, lambda: _torch().manual_seed(self._seed % 2**64))
        return spec
