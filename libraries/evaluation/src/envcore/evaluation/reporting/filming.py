"""Films episodes, each in a batch of one, so that no other env has to draw."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from envcore.errors import SimulatorError
from envcore.evaluation.running.rollout import Ended, Rollout
from envcore.evaluation.running.scores import Row, is_repeat
from envcore.evaluation.running.seed_queue import ATTEMPTS
from envcore.evaluation.running.settings import Settings
from envcore.evaluation.storing.folder import RunFolder, video_name
from envcore.toolkit.aliases import PolicyFactory
from envcore.toolkit.atomic import reporting_write_errors
from envcore.toolkit.video import video_writer


def film(rollout: Rollout, films: Mapping[int, Sequence[Path]]) -> Iterator[Ended]:
    """Play the episode of each seed in `films`, write it to that seed's files, and yield it."""
    for seed, paths in films.items():
        yield from _film_whole_episode(rollout, seed, paths)


def film_again(
    settings: Settings, factory: PolicyFactory, rows: Sequence[Row], folder: RunFolder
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
    with Rollout(settings, factory, 1, draws=True, first_seed=next(iter(films))) as rollout:
        for row in (row for ended in film(rollout, films) for row in ended.rows):
            if is_repeat(row, by_seed[row["seed"]]):
                with reporting_write_errors(folder.path):
                    films[row["seed"]][0].replace(folder.path / video_name(row["seed"]))


def _film_whole_episode(rollout: Rollout, seed: int, paths: Sequence[Path]) -> list[Ended]:
    """Film one episode, starting over if the simulator fails in the middle of it."""
    for _ in range(ATTEMPTS - 1):
        with contextlib.suppress(SimulatorError):
            return _film_episode(rollout, seed, paths)
    return _film_episode(rollout, seed, paths)


def _film_episode(rollout: Rollout, seed: int, paths: Sequence[Path]) -> list[Ended]:
    rate = rollout.envs.metadata.get("render_fps") or 30
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(video_writer(path, rate)) for path in paths]

        def on_frame(frame: Any) -> None:
            for add_frame in writers:
                add_frame(frame)

        return list(rollout.run([seed], on_frame, attempts=1))
