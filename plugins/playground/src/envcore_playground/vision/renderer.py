"""Runs MuJoCo Warp's renderer on rows of numbers, one per env. There is no JAX here."""

import copy
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import mujoco
import numpy as np
import warp as wp
from mujoco.mjx.third_party import mujoco_warp

from envcore.toolkit.aliases import NumpyArray
from envcore.toolkit.mujoco_drawing.tracing.warp_scope import quietly_on_the_cpu
from envcore_playground.vision.contexts import RenderContext

_READ_BY_WARP = ("geom_xpos", "geom_xmat", "cam_xpos", "cam_xmat")
_PLACING_LIGHTS = ("xpos", "xquat", "xmat", "subtree_com")  # MJX's data has no lights
DATA_FIELDS = (*_READ_BY_WARP, *_PLACING_LIGHTS)
_MOST_ENVS_AT_ONCE = 16
_RGB = 0xFFFFFF  # a packed colour without its alpha, which float32 holds exactly


class Renderer:
    """Draws what one render context asks for, on several threads.

    An input row is the `DATA_FIELDS`, then the `varied` fields of the model. An output row is the
    packed colours and then the depths, of the two `widths`.
    """

    def __init__(self, context: RenderContext, varied: Sequence[str], num_threads: int) -> None:
        self._context, self._varied, self._num_threads = context, varied, num_threads
        one = context.for_one_env
        pixels = one.cam_res.numpy().prod(axis=1)
        self.widths = [int(pixels @ drawn.numpy()) for drawn in (one.render_rgb, one.render_depth)]
        self._worlds: dict[tuple[int, int], _Worlds] = {}

    def __call__(self, rows: NumpyArray, out: NumpyArray) -> None:
        """Fill `out` with the pictures of each row."""
        threads = min(self._num_threads, len(rows))
        size = min(1 << (-(-len(rows) // threads) - 1).bit_length(), _MOST_ENVS_AT_ONCE)

        def draw_share(thread: int) -> None:
            for first in range(thread * size, len(rows), threads * size):
                part = slice(first, first + size)
                self._worlds[thread, size].draw(rows[part], out[part])

        with quietly_on_the_cpu(), ThreadPoolExecutor(threads) as pool:
            for thread in range(threads):
                if (thread, size) not in self._worlds:
                    self._worlds[thread, size] = _Worlds(self._context, self._varied, size)
            list(pool.map(draw_share, range(threads)))

    def release(self) -> None:
        """Free Warp's memory. A later call makes it again."""
        with quietly_on_the_cpu():
            self._worlds.clear()


class _Worlds:
    """Warp's model, data and render context for some envs, which one thread uses at a time."""

    def __init__(self, context: RenderContext, varied: Sequence[str], size: int) -> None:
        self._model = model = copy.copy(context.model)
        self._data, self._varied = mujoco.MjData(model), varied
        self._warp_model = mujoco_warp.put_model(model)
        self._warp_data = mujoco_warp.make_data(model, nworld=size)
        self._context = mujoco_warp.create_render_context(model, nworld=size, **context.settings)
        self._own_fields: dict[str, NumpyArray] = {}
        for name in varied:  # a row for each env, where all had shared one
            shared = getattr(self._warp_model, name, None)
            if shared is not None and shared.numpy().ndim > getattr(model, name).ndim:
                own = wp.array(shared.numpy().repeat(size, axis=0), dtype=shared.dtype)
                setattr(self._warp_model, name, own)
                self._own_fields[name] = own.numpy()
        self._render()  # compiles, while no other thread runs

    def draw(self, rows: NumpyArray, out: NumpyArray) -> None:
        count, data = len(rows), self._warp_data
        fields = [getattr(self._data, name) for name in DATA_FIELDS]
        fields += [getattr(self._model, name) for name in self._varied]
        columns = np.split(rows, np.cumsum([field.size for field in fields])[:-1], axis=1)
        named = dict(zip([*DATA_FIELDS, *self._varied], columns, strict=True))
        for name in _READ_BY_WARP:
            _write(getattr(data, name).numpy()[:count], named[name])
        for name, own in self._own_fields.items():
            _write(own[:count], named[name])
        places, aims = data.light_xpos.numpy(), data.light_xdir.numpy()
        for env in range(count):
            for field, values in zip(fields, columns, strict=True):
                _write(field, values[env])
            mujoco.mj_camlight(self._model, self._data)
            places[env], aims[env] = self._data.light_xpos, self._data.light_xdir
        self._render()
        colors, depths = self._context.rgb_data.numpy(), self._context.depth_data.numpy()
        out[:] = np.hstack([colors & _RGB, depths], dtype=np.float32)[:count]

    def _render(self) -> None:
        mujoco_warp.refit_bvh(self._warp_model, self._warp_data, self._context)
        mujoco_warp.render(self._warp_model, self._warp_data, self._context)


def _write(field: NumpyArray, values: NumpyArray) -> None:
    field[:] = values.reshape(field.shape)
