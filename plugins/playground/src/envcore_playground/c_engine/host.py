"""Runs `mj_step` or `mj_forward` on rows of numbers, one per env. There is no JAX here."""

import contextlib
import copy
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import mujoco
import numpy as np

from envcore.toolkit.aliases import NumpyArray

# What a row may begin with, in the order of `mj_setState`.
STATE = {
    "time": mujoco.mjtState.mjSTATE_TIME,
    "qpos": mujoco.mjtState.mjSTATE_QPOS,
    "qvel": mujoco.mjtState.mjSTATE_QVEL,
    "act": mujoco.mjtState.mjSTATE_ACT,
    "qacc_warmstart": mujoco.mjtState.mjSTATE_WARMSTART,
    "ctrl": mujoco.mjtState.mjSTATE_CTRL,
    "qfrc_applied": mujoco.mjtState.mjSTATE_QFRC_APPLIED,
    "xfrc_applied": mujoco.mjtState.mjSTATE_XFRC_APPLIED,
    "mocap_pos": mujoco.mjtState.mjSTATE_MOCAP_POS,
    "mocap_quat": mujoco.mjtState.mjSTATE_MOCAP_QUAT,
}
# MuJoCo logs a kind of warning only while its count is 0. Any other count than this means trouble.
_SILENCED = 1000
_NO_SENSORS = int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
_LEAST_SHARED_SECONDS = 50e-6  # for one env; below it, threads lose more on Python's lock


def available_threads() -> int:
    """Count the cores that this process may run on."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


class Host:
    """Steps rows of numbers on the C engine, on several threads.

    An input row is the state, then the `varied` fields of the model. An output row is the state,
    then the `derived` fields. It is all NaN if the engine warned, since the engine would then go on
    from a fresh state, or with contacts missing.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        state: Sequence[str],
        derived: Sequence[str],
        varied: Sequence[str],
        num_threads: int,
    ) -> None:
        self._model, self._derived, self._varied = model, derived, varied
        self._signature = sum(int(STATE[name]) for name in state)
        self._state_size = mujoco.mj_stateSize(model, self._signature)
        self._num_threads, self._pool = num_threads, ThreadPoolExecutor(num_threads)
        self._idle: list[tuple[mujoco.MjModel, mujoco.MjData]] = []

    def run(self, substeps: int, rows: NumpyArray, out: NumpyArray) -> None:
        """Fill `out` by taking `substeps` steps from each row, or with none, by `mj_forward`."""
        size, kinds = self._state_size, int(mujoco.mjtWarning.mjNWARNING)
        given, states = rows.astype(float), np.empty((len(rows), size))
        rest = np.empty((len(rows), out.shape[1] - size + kinds))
        jobs = list(zip(given[:, :size], given[:, size:], states, rest, strict=True))
        began = time.perf_counter()
        self._work(substeps, iter(jobs[:1]))
        is_slow = time.perf_counter() - began > _LEAST_SHARED_SECONDS
        remaining = iter(jobs[1:])
        helpers = min(self._num_threads, len(jobs) - 1) - 1 if is_slow else 0
        shared = [self._pool.submit(self._work, substeps, remaining) for _ in range(helpers)]
        self._work(substeps, remaining)
        for future in shared:
            future.result()
        with np.errstate(over="ignore"):
            out[:, :size], out[:, size:] = states, rest[:, :-kinds]
        out[(rest[:, -kinds:] != _SILENCED).any(axis=1)] = np.nan

    def _work(self, substeps: int, jobs: Iterator[Any]) -> None:
        with self._borrowed_model() as (model, data):
            signature, counts = self._signature, data.warning.number
            results = [*(getattr(data, name).reshape(-1) for name in self._derived), counts]
            ends = np.cumsum([0, *(getattr(model, name).size for name in self._varied)]).tolist()
            fields = [
                (getattr(model, name).reshape(-1), slice(*ends[index : index + 2]))
                for index, name in enumerate(self._varied)
            ]
            options, flags = model.opt, model.opt.disableflags
            finish = mujoco.mj_step if substeps else mujoco.mj_forward
            for state, params, new_state, rest in jobs:
                for field, part in fields:
                    field[:] = params[part]
                counts.fill(_SILENCED)
                mujoco.mj_setState(model, data, state, signature)
                try:
                    if substeps > 1:  # only the last one's sensors are read
                        options.disableflags = flags | _NO_SENSORS
                        mujoco.mj_step(model, data, substeps - 1)
                    options.disableflags = flags
                    finish(model, data)
                except mujoco.FatalError:  # such as a solver that a wild state has broken
                    options.disableflags = flags
                    mujoco.mj_resetData(model, data)
                mujoco.mj_getState(model, data, new_state, signature)
                np.concatenate(results, out=rest)

    @contextlib.contextmanager
    def _borrowed_model(self) -> Iterator[tuple[mujoco.MjModel, mujoco.MjData]]:
        """Lend one thread a model and its data. Nothing that an env leaves there is read again."""
        try:
            pair = self._idle.pop()
        except IndexError:
            model = _working_copy(self._model, bool(self._varied))
            pair = model, mujoco.MjData(model)
        yield pair
        self._idle.append(pair)


def _working_copy(model: mujoco.MjModel, is_varied: bool) -> mujoco.MjModel:
    model = copy.copy(model)
    if model.ntree == 1:  # there are no islands to find
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND
    if is_varied:  # these shortcuts take each body's centre of mass to be where it was compiled
        model.body_sameframe[:] = model.geom_sameframe[:] = model.site_sameframe[:] = 0
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE
    return model
