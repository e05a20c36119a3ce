"""`envcore.evaluate`."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from envcore._host.registry import REGISTRY
from envcore.api import Wrappers, resolve_id
from envcore.errors import OptionError
from envcore.evaluation.cluster import run_on_ray
from envcore.evaluation.folder import RunFolder
from envcore.evaluation.policies import load_factory
from envcore.evaluation.rollout import Rollout, Row
from envcore.evaluation.settings import Settings
from envcore.evaluation.summary import summarize_run
from envcore.options import require_int, require_positive
from envcore.toolkit.atomic import PathLike
from envcore.toolkit.progress import progress_bar
from envcore.toolkit.video import check_video_path, video_writer

DEFAULT_EPISODES = 10
DEFAULT_NUM_ENVS = 16


@dataclass(frozen=True)
class Evaluation:
    """The rows of `episodes.jsonl` in seed order, and the content of `summary.json`."""

    episodes: list[Row]
    summary: dict[str, Any]
    steps_per_second: float


def evaluate(
    env_id: str,
    policy: str | Callable[..., Any] = "random",
    *,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    num_envs: int | None = None,
    options: Mapping[str, Any] | None = None,
    policy_options: Mapping[str, Any] | None = None,
    wrappers: Wrappers = (),
    obs_steps: int = 1,
    action_steps: int = 1,
    video: PathLike | None = None,
    out: PathLike | None = None,
    videos: int = 0,
    ray: str | None = None,
    workers: int | None = None,
    ray_timeout: float = 3600,
    progress: bool = False,
) -> Evaluation:
    """Score a policy on the episodes with seeds `seed` to `seed + episodes - 1`.

    `policy` is a factory, or its name. docs/evaluation.md describes it and the other arguments.
    """
    env_id = resolve_id(env_id)
    settings = Settings(
        env_id, policy, seed, options or {}, policy_options or {}, wrappers, obs_steps, action_steps
    )
    seeds = range(settings.seed, settings.seed + require_int("episodes", episodes, 1, sys.maxsize))
    batch = _default_batch(env_id) if num_envs is None else require_int("num_envs", num_envs, 1)
    if require_int("videos", videos, minimum=0) and out is None:
        raise OptionError("videos needs out (--out DIR), the folder to write them to.")
    if workers is not None and require_int("workers", workers, minimum=1) and ray is None:
        raise OptionError("workers needs ray (--ray local, or a cluster's address).")
    require_positive("ray_timeout", ray_timeout)
    factory = load_factory(policy)

    began = time.perf_counter()
    with contextlib.ExitStack() as stack:
        folder = (
            None if out is None else stack.enter_context(RunFolder(out, settings.to_json(), seeds))
        )
        rows = {row["seed"]: row for row in folder.rows} if folder else {}
        films: dict[int, list[Path]] = {}
        if video is not None:
            check_video_path(video)
            films[seeds[0]] = [Path(video)]
        for filmed in seeds[:videos]:
            if folder and not (folder.video_path(filmed).exists() and filmed in rows):
                films.setdefault(filmed, []).append(folder.video_path(filmed))
        spoken_for = {*rows, *films}
        rest, left = (one for one in seeds if one not in spoken_for), len(seeds) - len(spoken_for)

        def batches() -> Iterator[list[Row]]:
            if films:
                yield from _film(settings, factory, films, folder)
            if left and ray is not None:
                yield from run_on_ray(settings, list(rest), batch, ray, workers, ray_timeout)
            elif left:
                with Rollout(settings, factory, min(batch, left)) as rollout:
                    yield from rollout.run(rest)

        bar = stack.enter_context(progress_bar(len(seeds), "episode", progress, len(rows)))
        steps = 0
        for ended in stack.enter_context(contextlib.closing(batches())):  # type: ignore[type-var]
            new = [row for row in ended if row["seed"] not in rows]
            if folder and new:
                folder.append(new)
            rows.update((row["seed"], row) for row in new)
            steps += sum(row["length"] for row in new)
            bar.update(len(new))
        ordered = [rows[one] for one in seeds]
        summary = summarize_run(settings.to_json(), ordered)
        if folder:
            folder.finish(summary, ordered)
    return Evaluation(ordered, summary, steps / (time.perf_counter() - began))


def _default_batch(env_id: str) -> int:
    """One env where each is an outside simulator that the user must have started."""
    outside = env_id in REGISTRY.names("env") and REGISTRY.env_info(env_id).nondeterministic
    return 1 if outside else DEFAULT_NUM_ENVS


def _film(
    settings: Settings,
    factory: Callable[..., Any],
    films: Mapping[int, Sequence[Path]],
    folder: RunFolder | None,
) -> Iterator[list[Row]]:
    """Filmed episodes run in a batch of one, so that no other env has to draw."""
    with Rollout(settings, factory, 1, draws=True) as rollout:
        if folder:
            folder.begin()
        for seed, paths in films.items():
            yield _film_episode(rollout, seed, paths)


def _film_episode(rollout: Rollout, seed: int, paths: Sequence[Path]) -> list[Row]:
    rate = rollout.envs.metadata.get("render_fps") or 30
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(video_writer(path, rate)) for path in paths]

        def on_frame(frame: Any) -> None:
            for add_frame in writers:
                add_frame(frame)

        return [row for ended in rollout.run([seed], on_frame) for row in ended]
