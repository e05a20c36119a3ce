"""Runs `mj_step` or `mj_forward` on rows of numbers, one per env. There is no JAX here."""

import copy
import ctypes
import os
import weakref
from collections.abc import Iterable, Sequence

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from envcore.toolkit.aliases import NumpyArray
from envcore_playground.c_engine.runge_kutta import LastStage

# The fields of `MjData` that a step starts from.
STATE = (
    "time",
    "qpos",
    "qvel",
    "act",
    "history",
    "qacc_warmstart",
    "ctrl",
    "qfrc_applied",
    "xfrc_applied",
    "eq_active",
    "mocap_pos",
    "mocap_quat",
    "userdata",
)
# MuJoCo logs a kind of warning only while its count is 0. Any other count than this means trouble.
_SILENCED = 1000
_NO_SENSORS = int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
_RK4 = int(mujoco.mjtIntegrator.mjINT_RK4)


class Host:
    """Steps rows of numbers on `mujoco.batch`. It keeps nothing of an env between calls.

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
        self._model = _working_copy(model, bool(varied), "sensordata" in derived)
        self._fields, self._num_threads = (state, derived, varied), num_threads
        self._idle: list[_Simulations] = []

    def run(self, substeps: int, rows: NumpyArray, out: NumpyArray) -> None:
        """Fill `out` by taking `substeps` steps from each row, or with none, by `mj_forward`."""
        try:  # a batch serves one Python thread at a time, so each borrows its own
            simulations = self._idle.pop()
        except IndexError:
            simulations = None
        if simulations is None or simulations.batch.nsim < len(rows):
            batch = Batch(self._model, len(rows), min(self._num_threads, len(rows)))
            simulations = _Simulations(batch, *self._fields)
        simulations.run(substeps, rows, out)
        self._idle.append(simulations)

    def release(self) -> None:
        """End the threads and free their memory. A later `run` starts new ones."""
        self._idle.clear()


class _Simulations:
    """A `mujoco.batch.Batch`, and where each of its fields lies in a row."""

    def __init__(
        self, batch: Batch, state: Sequence[str], derived: Sequence[str], varied: Sequence[str]
    ) -> None:
        self.batch = batch
        self._inputs = _columns([*map(batch.bind, state), *map(batch.expand, varied)])
        self._outputs = _columns(map(batch.bind, [*state, *derived]))
        self._last_stage = None
        if batch.model.opt.integrator == _RK4 and "sensordata" in derived and batch.model.nsensor:
            self._last_stage = LastStage(batch)
            before = [*state, *derived[: derived.index("sensordata")]]
            start = sum(batch.bind(name)[0].size for name in before)
            self._sensor_columns = slice(start, start + batch.model.nsensordata)
        self._warnings = batch.warning[..., 1]
        self._warnings[:] = _SILENCED
        self._flags: NumpyArray | None = None
        model = batch.model
        # A sensor with a history needs every substep.
        self._skips_sensors = not (model.opt.disableflags & _NO_SENSORS or model.nhistory)
        _LIVE.add(self)

    def run(self, substeps: int, rows: NumpyArray, out: NumpyArray) -> None:
        count = len(rows)
        ids = None if count == self.batch.nsim else np.arange(count, dtype=np.int32)
        for field, columns in self._inputs:
            field[:count] = rows[:, columns]
        if substeps > 1 and self._skips_sensors:  # only the last substep's are read
            if self._flags is None:
                self._flags = self.batch.expand("opt.disableflags")
            self._flags |= _NO_SENSORS
            self._advance(ids, substeps - 1)
            self._flags &= ~_NO_SENSORS
            substeps = 1
        last_sensors = None
        if substeps and self._last_stage:
            if substeps > 1:
                self._advance(ids, substeps - 1)
            last_sensors, substeps = self._last_stage.sensors(lambda: self._advance(ids, 0)), 1
        self._advance(ids, substeps)
        with np.errstate(over="ignore"):
            for field, columns in self._outputs:
                out[:, columns] = field[:count]
            if last_sensors is not None:
                out[:, self._sensor_columns] = last_sensors[:count]
        if (warned := self._warnings[:count] != _SILENCED).any():
            out[warned.any(axis=1)] = np.nan
            self._warnings[:] = _SILENCED

    def _advance(self, ids: NumpyArray | None, substeps: int) -> None:
        try:
            if substeps:
                self.batch.step(ids, substeps)
            else:
                self.batch.forward(ids)
        except SimulationError as error:  # such as a solver that a wild state has broken
            self._warnings[error.ids] += 1


def _columns(fields: Iterable[NumpyArray]) -> list[tuple[NumpyArray, slice]]:
    """Pair a flat view of each field with its columns, when the fields lie side by side."""
    pairs, start = [], 0
    for field in fields:
        if width := field[0].size:
            pairs.append((field.reshape(len(field), width), slice(start, start + width)))
        start += width
    return pairs


def _working_copy(model: mujoco.MjModel, is_varied: bool, reads_sensors: bool) -> mujoco.MjModel:
    model = copy.copy(model)
    if model.ntree == 1:  # there are no islands to find
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND
    if not reads_sensors:
        model.opt.disableflags |= _NO_SENSORS
    if is_varied:  # these shortcuts take each body's centre of mass to be where it was compiled
        model.body_sameframe[:] = model.geom_sameframe[:] = model.site_sameframe[:] = 0
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE
    return model


def _keep_batches_for_ever() -> None:
    """Keep a forked process from freeing a batch, which would wait for threads that it lacks."""
    for simulations in _LIVE:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(simulations))


_LIVE: weakref.WeakSet[_Simulations] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_batches_for_ever)
