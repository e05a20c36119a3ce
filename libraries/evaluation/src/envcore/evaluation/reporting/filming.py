"""Films episodes: in the scored batch if that can draw one env alone, else in a batch of one."""

import contextlib
import functools
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeAlias

from envcore.errors import SimulatorError
from envcore.evaluation.abilities import RendersOne
from envcore.evaluation.running.rollout import Ended, Rollout, keeps_frames
from envcore.evaluation.running.scores import Row, is_repeat
from envcore.evaluation.running.seed_queue import ATTEMPTS
from envcore.evaluation.running.settings import Settings
from envcore.evaluation.storing.folder import RunFolder, video_name
from envcore.evaluation.storing.trajectories import save_curves
from envcore.evaluation.storing.versions import simulators_used
from envcore.toolkit.aliases import PolicyFactory
from envcore.toolkit.atomic import reporting_write_errors
from envcore.toolkit.hosting import plugin_info
from envcore.toolkit.mujoco_drawing.gl import variables_for_drawing
from envcore.toolkit.progress import ProgressBar, progress_bar
from envcore.toolkit.video import AddFrame, video_writer

Films: TypeAlias = Mapping[int, Sequence[Path]]  # the video files of each seed

_frames_done: ContextVar[ProgressBar | None] = ContextVar("frames_done", default=None)


@contextlib.contextmanager
def counting_frames(show: bool) -> Iterator[None]:
    """Show how many frames this block has filmed, since one episode may take minutes."""
    with progress_bar(None, "frame", show) as bar:
        token = _frames_done.set(bar)
        try:
            yield
        finally:
            _frames_done.reset(token)


@contextlib.contextmanager
def opengl_for(settings: Settings) -> Iterator[None]:
    """In this block, name a back end that works to another package's MuJoCo env.

    Its own choice may need a display, and abort the process where there is none.
    """
    added = {}
    if not plugin_info(settings.env_id) and "mujoco" in simulators_used(settings):
        wanted = variables_for_drawing(Path(sys.executable))
        added = {name: value for name, value in wanted.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def filming_rollout(
    settings: Settings, factory: PolicyFactory, num_envs: int, first_seed: int
) -> Rollout:
    """Open a rollout that draws. It has `num_envs` envs if they can be drawn singly, else one."""
    if num_envs > 1 and _has_plugins_own_batch(settings):
        envs = settings.make_envs(num_envs, True, first_seed)
        if isinstance(envs.unwrapped, RendersOne) and keeps_frames(envs):
            return Rollout(settings, factory, num_envs, True, first_seed, envs)
        envs.close()
    return Rollout(settings, factory, 1, True, first_seed)


def _has_plugins_own_batch(settings: Settings) -> bool:
    info = plugin_info(settings.env_id)
    return bool(
        info and info.vectorized and not (info.nondeterministic or settings.plan.runs_alone)
    )


def film(rollout: Rollout, films: Films, others: Iterable[int] = ()) -> Iterator[Ended]:
    """Play and film the episodes of `films`, play those of `others`, and yield them as they end."""
    if rollout.envs.num_envs > 1:
        yield from _film_among(rollout, films, itertools.chain(films, others))
        return
    for seed, paths in films.items():
        yield from _film_whole_episode(rollout, seed, paths)
    yield from rollout.run(others)


def film_again(
    settings: Settings,
    factory: PolicyFactory,
    rows: Sequence[Row],
    folder: RunFolder,
    num_envs: int,
) -> None:
    """Play scored episodes again in order to film them. Their stored scores never change."""
    by_seed = {
        row["seed"]: row
        for row in rows
        if not any((folder.path / video_name(row["seed"], same)).exists() for same in (True, False))
    }
    films = {seed: [folder.path / video_name(seed, False)] for seed in by_seed}
    if not films:
        return
    with filming_rollout(settings.for_replay(), factory, num_envs, next(iter(films))) as rollout:
        for ended in film(rollout, films):
            for row in ended.rows:
                name = video_name(seed := row["seed"], is_repeat(row, by_seed[seed]))
                save_curves(folder.path, name, ended.recordings[seed])
                with reporting_write_errors(folder.path):
                    films[seed][0].replace(folder.path / name)


def _film_whole_episode(rollout: Rollout, seed: int, paths: Sequence[Path]) -> list[Ended]:
    """Film one episode, starting over if the simulator fails in the middle of it."""
    for _ in range(ATTEMPTS - 1):
        with contextlib.suppress(SimulatorError):
            return list(_film_among(rollout, {seed: paths}, [seed]))
    return list(_film_among(rollout, {seed: paths}, [seed]))


def _film_among(rollout: Rollout, films: Films, seeds: Iterable[int]) -> Iterator[Ended]:
    """Play some seeds. A film's files are opened at its first frame, and closed at its last."""
    rate = rollout.envs.metadata.get("render_fps") or 30
    under_way: dict[int, tuple[contextlib.ExitStack, list[AddFrame]]] = {}

    def add(seed: int, frame: Any) -> None:
        if seed not in under_way:
            files = unfinished.enter_context(contextlib.ExitStack())
            writers = [files.enter_context(video_writer(path, rate)) for path in films[seed]]
            under_way[seed] = files, writers
        for add_frame in under_way[seed][1]:
            add_frame(frame)
        if (bar := _frames_done.get()) is not None:
            bar.update()

    with contextlib.ExitStack() as unfinished:
        on_frame = {seed: functools.partial(add, seed) for seed in films}
        for ended in rollout.run(seeds, on_frame, attempts=1):
            for seed in under_way.keys() & {row["seed"] for row in ended.rows}:
                under_way.pop(seed)[0].close()
            yield ended
