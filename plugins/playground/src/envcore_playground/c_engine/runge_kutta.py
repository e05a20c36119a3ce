"""The sensors of a step under RK4, as MJX gives them.

MJX's are those of the step's last stage. The C engine skips the sensors of all but the first.
"""

from collections.abc import Callable

import mujoco
from mujoco.batch import Batch

from envcore.toolkit.aliases import NumpyArray

_STAGES = (0.5, 0.5, 1.0)  # how far into the step each later stage lies


class LastStage:
    """Walks a batch through the stages of its next step, and puts its state back."""

    def __init__(self, batch: Batch) -> None:
        self._model = batch.model
        self._state = [batch.bind(name) for name in ("qpos", "qvel", "act", "time")]
        self._qacc, self._act_dot = batch.bind("qacc"), batch.bind("act_dot")
        self._sensors = batch.bind("sensordata")

    def sensors(self, forward: Callable[[], None]) -> NumpyArray:
        """Return every env's sensors. `forward` runs `mj_forward` on the batch."""
        qpos, qvel, act, time = self._state
        first_qpos, first_qvel, first_act, first_time = first = [one.copy() for one in self._state]
        forward()
        for share in _STAGES:
            seconds = share * self._model.opt.timestep
            qpos[:] = first_qpos
            for position, velocity in zip(qpos, qvel, strict=True):
                mujoco.mj_integratePos(self._model, position, velocity, seconds)
            qvel[:] = first_qvel + seconds * self._qacc
            act[:] = first_act + seconds * self._act_dot
            time[:] = first_time + seconds
            forward()
        for field, values in zip(self._state, first, strict=True):
            field[:] = values
        found: NumpyArray = self._sensors.copy()
        return found
