"""Scores a policy on an env: `envcore.evaluate`, which ties the steps of a run together."""

import contextlib
import dataclasses
import sys
import warnings
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

import gymnasium

from envcore.errors import OptionError
from envcore.evaluation.reporting.filming import film_again
from envcore.evaluation.reporting.report import report_html
from envcore.evaluation.running.faults import hiding_secrets
from envcore.evaluation.running.generators import seeded_generators
from envcore.evaluation.running.loading import Policy, opened
from envcore.evaluation.running.scores import Row
from envcore.evaluation.running.seed_trial import plan_batch
from envcore.evaluation.running.settings import Settings
from envcore.evaluation.running.watched_files import WatchedFiles
from envcore.evaluation.schedule import Schedule
from envcore.evaluation.storing.folder import RunFolder, video_name
from envcore.evaluation.storing.resuming import Start, start_in
from envcore.evaluation.storing.stored_run import REPORT
from envcore.evaluation.storing.summary import ORIGINAL_REWARD, ranked, summarize_run
from envcore.evaluation.storing.versions import versions_used
from envcore.evaluation.user_files import each_file_once
from envcore.options import require_bool, require_int, require_positive
from envcore.toolkit.aliases import JsonObject, OptionMap
from envcore.toolkit.atomic import PathLike, remove_drafts
from envcore.toolkit.hosting import REGISTRY, Wrappers, find_spec, resolve_id
from envcore.toolkit.progress import progress_bar
from envcore.toolkit.spares import keeping_spares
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
    unseeded: bool = False,
    video: PathLike | None = None,
    out: PathLike | None = None,
    resume_unchecked: bool = False,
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
        unseeded: Score an env that its seed does not decide: on one env, as independent draws.
        video: A `.gif` or `.mp4` file for the first episode.
        out: A folder for the results. If it holds this run already, the run goes on from
            there.
        resume_unchecked: Go on even if `out` may hold another experiment. Its outputs say so.
        videos: Film this many of the first episodes, and of the worst, into `out`; up to
            1,000.
        ray: `"local"`, or the address of a cluster.
        workers: How many batches run at once on Ray.
        ray_timeout: Seconds to wait for any one task of Ray's to end.
        progress: Whether to draw a bar on standard error.

    Raises:
        OptionError: An argument is unusable, the env cannot be made, or it ignores its seed.
        PolicyError: The policy cannot be loaded, raises, or returns what the env refuses.
        DataError: `out` holds another run or a damaged one, or the env gives no finite score.
        SimulatorError: The simulator fails at every attempt at a seed.
        OutputError: A file cannot be written.
    """
    env_id = resolve_id(env_id)
    given = (options or {}, policy_options or {}, wrappers)
    steps = (obs_steps, action_steps, latency_steps)
    settings = Settings(env_id, policy, seed, *given, *steps, max_steps, record, unseeded)
    seeds = range(settings.seed, settings.seed + require_int("episodes", episodes, 1, sys.maxsize))
    batch = default_batch(env_id) if num_envs is None else require_int("num_envs", num_envs, 1)
    if require_int("videos", videos, 0, MOST_VIDEOS) and out is None:
        raise OptionError("videos needs out (--out DIR), the folder to write them to.")
    if workers is not None and require_int("workers", workers, minimum=1) and ray is None:
        raise OptionError("workers needs ray (--ray local, or a cluster's address).")
    require_positive("ray_timeout", ray_timeout)
    if video is not None:
        check_video_path(video)
    require_bool("resume_unchecked", resume_unchecked)
    _warn_if_endless(settings)

    with contextlib.ExitStack() as stack:
        stack.enter_context(hiding_secrets(settings.with_secrets()))
        stack.enter_context(seeded_generators(settings.seed))
        stack.enter_context(each_file_once())
        stack.enter_context(keeping_spares())
        settings = dataclasses.replace(settings, files=WatchedFiles(notes_reads=out is not None))
        with settings.files.watching():
            loaded = stack.enter_context(opened(policy))
        folder, on_ray = None, ray is not None
        if out is None:
            start = Start(dataclasses.replace(settings, plan=plan_batch(settings, batch)))
        else:
            folder = stack.enter_context(RunFolder(out, settings.to_json(), seeds))
            start = start_in(folder, settings, loaded, batch, on_ray, resume_unchecked)
            remove_drafts(folder.path)
        settings = start.settings
        rows = {row["seed"]: row for row in folder.rows} if folder else {}
        reused, films = len(rows), _films(seeds[:videos], seeds[0], video, folder, rows)
        done = set() if start.repeats_itself and len(rows) < len(seeds) else set(rows)
        schedule = Schedule(settings, loaded, seeds, done, films, batch, folder)
        batches = schedule.here() if ray is None else schedule.on_ray(ray, workers, ray_timeout)

        timed_steps, seconds, reward = 0, 0.0, folder.reward if folder else "reward"
        backend = settings.plan.backend
        with progress_bar(len(seeds), "episode", progress, reused) as bar:
            for ended in stack.enter_context(contextlib.closing(batches)):
                backend = backend.followed_by(ended.backend)
                new = [row for row in ended.rows if row["seed"] not in rows]
                if folder:
                    folder.note(ended.first_answers, ended.files, backend)
                    new = list(map(folder.with_its_columns, new))
                if folder and new:
                    folder.append(new, ended.unscaled)
                if ended.unscaled and new:
                    reward = ORIGINAL_REWARD
                rows.update((row["seed"], row) for row in new)
                timed_steps, seconds = timed_steps + ended.steps, seconds + ended.seconds
                bar.update(len(new))
        ordered = [rows[one] for one in seeds]
        if folder:
            warning, left_out, versions = folder.warning, folder.left_out, folder.versions()
        else:
            warning, left_out = None, []
            versions = {"versions": versions_used(settings, loaded, on_ray)}
        origin = {**backend._asdict(), **versions}
        summary = summarize_run(settings.to_json(), ordered, reward, warning, left_out, origin)
        if folder:
            folder.finish(summary, ordered)
            if videos:
                shown = [*ordered[:videos], *ranked(ordered)[-videos:]]
                film_again(settings, loaded.factory, shown, folder, min(batch, len(seeds)))
            folder.publish(REPORT, report_html(summary, ordered, folder.path, video))
    return Evaluation(ordered, summary, timed_steps / seconds if timed_steps else 0.0, reused)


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


def default_batch(env_id: str) -> int:
    """Choose the batch size. An outside simulator gets one env, since the user starts each."""
    outside = env_id in REGISTRY.names("env") and REGISTRY.env_info(env_id).nondeterministic
    return 1 if outside else DEFAULT_NUM_ENVS
