"""Scores a policy on an env: `envcore.evaluate`, which ties the steps of a run together."""

import contextlib
import dataclasses
import itertools
import sys
import warnings
from collections.abc import Container, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

import gymnasium

from envcore._host.aliases import JsonObject, OptionMap, PolicyFactory
from envcore._host.registry import REGISTRY
from envcore.api import Wrappers, find_spec, resolve_id
from envcore.errors import OptionError
from envcore.evaluation.reporting.filming import film, film_again
from envcore.evaluation.reporting.report import report_html
from envcore.evaluation.running.cluster import run_on_ray
from envcore.evaluation.running.generators import seeded_generators
from envcore.evaluation.running.loading import Policy, opened
from envcore.evaluation.running.random_policy import random_policy
from envcore.evaluation.running.recheck import doubt_about
from envcore.evaluation.running.rollout import Ended, Rollout, Row
from envcore.evaluation.running.settings import Settings
from envcore.evaluation.storing.folder import RunFolder, video_name
from envcore.evaluation.storing.identity import Identity
from envcore.evaluation.storing.stored_run import REPORT
from envcore.evaluation.storing.summary import ORIGINAL_REWARD, ranked, summarize_run
from envcore.evaluation.storing.versions import versions_used
from envcore.evaluation.user_files import each_file_once
from envcore.options import require_int, require_positive
from envcore.toolkit.atomic import PathLike, remove_drafts
from envcore.toolkit.progress import progress_bar
from envcore.toolkit.video import check_video_path

DEFAULT_EPISODES = 32  # with fewer, an interval misses falls that are rare
DEFAULT_NUM_ENVS = 16
MOST_VIDEOS = 1000


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns: a row per episode in seed order, and the run's summary.

    `steps_per_second` leaves out starting, compiling and filming. `reused` counts the episodes
    that the folder held already.
    """

    episodes: list[Row]
    summary: JsonObject
    steps_per_second: float
    reused: int = 0


def evaluate(
    env_id: str,
    policy: Policy = "random",
    *,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    num_envs: int | None = None,
    options: OptionMap | None = None,
    policy_options: OptionMap | None = None,
    wrappers: Wrappers = (),
    obs_steps: int = 1,
    action_steps: int = 1,
    latency_steps: int = 0,
    max_steps: int | None = None,
    record: Sequence[str] = (),
    video: PathLike | None = None,
    out: PathLike | None = None,
    videos: int = 0,
    ray: str | None = None,
    workers: int | None = None,
    ray_timeout: float = 3600,
    progress: bool = False,
) -> Evaluation:
    """Score a policy on the episodes with seeds `seed` to `seed + episodes - 1`.

    The global generators of `random`, NumPy and torch are seeded from `seed`, and get their states
    back afterwards. Where info has `original_reward`, that is the reward.

    Args:
        env_id: Any id that Gymnasium knows.
        policy: `"random"`, `"module:name"`, `"file.py:name"`, or the factory itself. It is
            given the batch, and returns a function from batched observations to batched
            actions. Or a checkpoint or a server's address, which a plugin loads.
        episodes: How many to score.
        seed: That of the first.
        num_envs: The size of the batch; by default up to 16.
        options: For the env.
        policy_options: For the factory.
        wrappers: As for `make_vec`; a name may also be `"file.py:Name"`.
        obs_steps: How many observations the policy sees at once, up to 1,000.
        action_steps: How many actions are taken from each answer, up to 1,000.
        latency_steps: How many of the newest observations are hidden, and of each answer's
            first actions dropped, up to 1,000.
        max_steps: Ends an episode after this many steps, if nothing else has.
        record: Keys of info. Each adds the columns `final_KEY`, `max_KEY`, `mean_KEY` and
            `sum_KEY`.
        video: A `.gif` or `.mp4` file for the first episode.
        out: A folder for the results. If it holds this run already, the run goes on from
            there.
        videos: Film this many of the first episodes, and of the worst, into `out`; up to
            1,000.
        ray: `"local"`, or the address of a cluster.
        workers: How many batches run at once on Ray.
        ray_timeout: Seconds to wait for any one task of Ray's to end.
        progress: Whether to draw a bar on standard error.

    Raises:
        OptionError: An argument is unusable, or the env cannot be made.
        PolicyError: The policy cannot be loaded, raises, or returns what the env refuses.
        DataError: `out` holds another run or a damaged one, or the env gives no finite score.
        SimulatorError: The simulator fails at every attempt at a seed.
        OutputError: A file cannot be written.
    """
    env_id = resolve_id(env_id)
    given = (options or {}, policy_options or {}, wrappers)
    steps = (obs_steps, action_steps, latency_steps)
    settings = Settings(env_id, policy, seed, *given, *steps, max_steps, record)
    seeds = range(settings.seed, settings.seed + require_int("episodes", episodes, 1, sys.maxsize))
    batch = _default_batch(env_id) if num_envs is None else require_int("num_envs", num_envs, 1)
    if require_int("videos", videos, 0, MOST_VIDEOS) and out is None:
        raise OptionError("videos needs out (--out DIR), the folder to write them to.")
    if workers is not None and require_int("workers", workers, minimum=1) and ray is None:
        raise OptionError("workers needs ray (--ray local, or a cluster's address).")
    require_positive("ray_timeout", ray_timeout)
    _warn_if_endless(settings)

    with contextlib.ExitStack() as stack:
        stack.enter_context(seeded_generators(settings.seed))
        stack.enter_context(each_file_once())
        loaded = stack.enter_context(opened(policy))
        factory, folder = loaded.factory, None
        if out is not None:
            identity = Identity(settings, loaded)
            folder = stack.enter_context(RunFolder(out, settings.to_json(), seeds, identity))
            settings = dataclasses.replace(settings, may_use_own_batch=folder.may_use_own_batch)
            remove_drafts(folder.path)
            _recheck_policy(settings, factory, folder)
        rows = {row["seed"]: row for row in folder.rows} if folder else {}
        reused, films = len(rows), _films(seeds[:videos], seeds[0], video, folder, rows)
        spoken_for = {*rows, *films}
        rest, left = (one for one in seeds if one not in spoken_for), len(seeds) - len(spoken_for)

        def batches() -> Generator[Ended, None, None]:
            if films:
                yield from film(settings, factory, films, folder)
            if left and ray is not None:
                source = getattr(factory, "source", policy) if loaded.plugin else policy
                pinned = dataclasses.replace(settings, policy=source)
                yield from run_on_ray(pinned, list(rest), batch, ray, workers, ray_timeout)
            elif left:
                first = next(rest)
                with Rollout(settings, factory, min(batch, left), first_seed=first) as rollout:
                    yield from rollout.run(itertools.chain([first], rest))

        timed_steps, seconds, reward = 0, 0.0, folder.reward if folder else "reward"
        warned: set[str] = set()
        with progress_bar(len(seeds), "episode", progress, reused) as bar:
            for ended in stack.enter_context(contextlib.closing(batches())):
                for text in set(ended.warnings) - warned:
                    warned.add(text)
                    warnings.warn(text, stacklevel=2)
                new = [row for row in ended.rows if row["seed"] not in rows]
                if folder and ended.first_answers:
                    folder.keep_first_answers(ended.first_answers)
                if folder and new:
                    folder.append(new, ended.unscaled)
                rows.update((row["seed"], row) for row in new)
                timed_steps, seconds = timed_steps + ended.steps, seconds + ended.seconds
                reward = ORIGINAL_REWARD if ended.unscaled and new else reward
                bar.update(len(new))
        ordered = [rows[one] for one in seeds]
        summary = summarize_run(
            settings.to_json(),
            ordered,
            reward,
            folder.policy_warning if folder else None,
            versions_used(settings, loaded, ray is not None),
        )
        if folder:
            folder.finish(summary, ordered)
            if videos:
                film_again(
                    settings, factory, [*ordered[:videos], *ranked(ordered)[-videos:]], folder
                )
            folder.publish(REPORT, report_html(summary, ordered, folder.path, video))
    return Evaluation(ordered, summary, timed_steps / seconds if timed_steps else 0.0, reused)


def _recheck_policy(settings: Settings, factory: PolicyFactory, folder: RunFolder) -> None:
    """Warn, and mark the folder, if the policy does not answer as it did for the stored rows."""
    if (
        folder.first_answers
        and factory is not random_policy
        and not _never_repeats(settings.env_id)
    ):
        doubt = doubt_about(settings, factory, folder.first_answers)
        folder.policy_warning = doubt or folder.policy_warning
    if folder.policy_warning:
        warnings.warn(f"{folder.path}: {folder.policy_warning}", stacklevel=3)


def _never_repeats(env_id: str) -> bool:
    with contextlib.suppress(ImportError, gymnasium.error.Error):  # making the env says more
        return find_spec(env_id).nondeterministic
    return False


def _films(
    filmed: range,
    first: int,
    video: PathLike | None,
    folder: RunFolder | None,
    rows: Container[int],
) -> dict[int, list[Path]]:
    """Map the seed of each episode that is filmed while it is scored to its video files."""
    films: dict[int, list[Path]] = {}
    if video is not None:
        check_video_path(video)
        films[first] = [Path(video)]
    for seed in filmed:
        if folder and seed not in rows:
            films.setdefault(seed, []).append(folder.path / video_name(seed))
    return films


def _warn_if_endless(settings: Settings) -> None:
    limit, env_id = settings.options.get("max_episode_steps"), settings.env_id
    if not limit and env_id in REGISTRY.names("env") and REGISTRY.env_info(env_id).sets_own_limit:
        return
    with contextlib.suppress(ImportError, gymnasium.error.Error):  # making the env says more
        if (
            settings.max_steps is None
            and (limit or find_spec(settings.env_id).max_episode_steps or -1) == -1
        ):
            warnings.warn(
                f"{settings.env_id} has no time limit, so an episode that does not end by itself "
                "runs for ever. Set max_steps (--max-steps N).",
                stacklevel=3,
            )


def _default_batch(env_id: str) -> int:
    """Choose the batch size. An outside simulator gets one env, since the user starts each."""
    outside = env_id in REGISTRY.names("env") and REGISTRY.env_info(env_id).nondeterministic
    return 1 if outside else DEFAULT_NUM_ENVS
