"""Gives a native vector env the render modes that Gymnasium adds to single envs only."""

from typing import Any

from envcore.batching import BatchWrapper
from envcore.toolkit.aliases import (
    Action,
    Batch,
    OptionDict,
    Rendering,
    ResetResult,
    StepResult,
    Unchecked,
)
from envcore.toolkit.mosaic import MOST_TILES, tile
from envcore.toolkit.window import Window


class BatchRendering(BatchWrapper):
    """Adds a render mode: `"human"` shows the first envs, and `"rgb_array_list"` keeps frames."""

    def __init__(self, env: Batch, mode: str) -> None:
        super().__init__(env)
        self._mode = mode
        self._kept: list[list[Any]] = [[] for _ in range(env.num_envs)]
        self._window = None
        if mode == "human":
            self._window = Window("envcore", env.metadata.get("render_fps", 30))

    @property
    def render_mode(self) -> str:  # type: ignore[override]
        """The mode that this wrapper adds."""
        return self._mode

    def reset(self, *, seed: Unchecked = None, options: OptionDict | None = None) -> ResetResult:
        """Reset the vector env, and start the frames of those envs afresh."""
        mask = (options or {}).get("reset_mask", [True] * self.num_envs)
        result = self.env.reset(seed=seed, options=options)
        for kept, restarted in zip(self._kept, mask, strict=True):
            if restarted:
                kept.clear()
        self._capture(mask)
        return result

    def step(self, actions: Action) -> StepResult:
        """Step the vector env, and show or keep its frames."""
        result = self.env.step(actions)
        self._capture([True] * self.num_envs)
        return result

    def _capture(self, changed: Any) -> None:
        frames: Rendering = self.env.render()
        if self._window:
            self._window.show(tile(frames[:MOST_TILES]))
            return
        for kept, frame, wanted in zip(self._kept, frames, changed, strict=True):
            if wanted:
                kept.append(frame)

    def render(self) -> Rendering:
        """Hand over each env's frames since the last call. With a window, return `None`."""
        if self._window:
            return None
        kept, self._kept = self._kept, [[] for _ in range(self.num_envs)]
        return tuple(kept)

    def close(self, **kwargs: Any) -> None:
        """Close the window and the vector env."""
        if self._window:
            self._window.close()
        self.env.close(**kwargs)
