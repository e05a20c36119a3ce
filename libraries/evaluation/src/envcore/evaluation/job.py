"""One run: its checked arguments, and the steps that score it."""

import contextlib
import dataclasses
import sys
import warnings
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import gymnasium

from envcore.errors import OptionError
from envcore.evaluation.abilities import MayRemember
from envcore.evaluation.reporting.filming import counting_frames, film_again, opengl_for
from envcore.evaluation.reporting.report import report_html
from envcore.evaluation.running.generators import seeded_generators
from envcore.evaluation.running.loading import OpenedPolicy, opened
from envcore.evaluation.running.rollout import Ended
from envcore.evaluation.running.scores import Row
from envcore.evaluation.running.seed_trial import plan_batch
from envcore.evaluation.running.settings import Settings
from envcore.evaluation.running.watched_files import WatchedFiles
from envcore.evaluation.schedule import Schedule
from envcore.evaluation.storing.folder import RunFolder, video_name
from envcore.evaluation.storing.resuming import Start, Verdict, start_in
from envcore.evaluation.storing.stored_run import REPORT, SETTINGS
from envcore.evaluation.storing.summary import ORIGINAL_REWARD, ranked, summarize_run
from envcore.evaluation.storing.trajectories import save_curves
from envcore.evaluation.storing.versions import versions_used
from envcore.evaluation.user_files import each_file_once
from envcore.options import require_bool, require_int, require_positive
from envcore.toolkit.aliases import JsonObject, OptionDict, OptionMap
from envcore.toolkit.atomic import PathLike, remove_drafts, user_path
from envcore.toolkit.hosting import find_spec, plugin_info, resolve_id
from envcore.toolkit.progress import progress_bar
from envcore.toolkit.redaction import hiding_secrets
from envcore.toolkit.spares import keeping_spares
from envcore.toolkit.video import check_video_path

DEFAULT_NUM_ENVS = 16
MOST_VIDEOS = 1000


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns: a row per episode in seed order, and the run's summary.

    `steps_per_second` leaves out starting, compiling and recording videos. `reused` counts the
    episodes that the folder held already.
    """

    episodes: list[Row]
    summary: JsonObject
    steps_per_second: float
    reused: int = 0


class LoadedPolicy(NamedTuple):
    """A policy, and the files that were read to load it."""

    policy: OpenedPolicy
    files: WatchedFiles


@dataclass(frozen=True)
class Job:
    """The arguments of `evaluate`, once they are checked.

    `chosen_size` is `num_envs` as the user gave it, if they did.
    """

    settings: Settings
    seeds: range
    num_envs: int
    video: PathLike | None
    out: PathLike | None
    resume_unchecked: bool
    videos: int
    ray: str | None
    workers: int | None
    ray_timeout: float
    progress: bool
    chosen_size: int | None
    _verdicts: dict[str, Verdict] = dataclasses.field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, arguments: OptionMap) -> Self:
        """Check a value for each argument of `evaluate`."""
        given: OptionDict = {**arguments, "env_id": resolve_id(arguments["env_id"])}
        given |= {
            name: given[name] or {} for name in ("options", "reset_options", "policy_options")
        }
        if (info := plugin_info(given["env_id"])) and info.scored_by:
            raise OptionError(
                f"{info.id} mixes tasks, for training. Score them one by one, as a suite: "
                f"envcore run {info.scored_by}"
            )
        names = [field.name for field in dataclasses.fields(Settings) if field.name in given]
        settings = Settings(**{name: given.pop(name) for name in names})
        count = require_int("episodes", given.pop("episodes"), 1, sys.maxsize)
        given["chosen_size"] = given["num_envs"]
        if given["num_envs"] is None:
            given["num_envs"] = default_batch(settings.env_id)
        given["num_envs"] = require_int("num_envs", given["num_envs"], 1)
        return cls(settings, range(settings.seed, settings.seed + count), **given)

    def __post_init__(self) -> None:
        if require_int("videos", self.videos, 0, MOST_VIDEOS) and self.out is None:
            raise OptionError("videos needs out (--out DIR), the folder to write them to.")
        if self.settings.trajectories and self.out is None:
            raise OptionError("trajectories needs out (--out DIR), the folder to write them to.")
        if self.workers is not None and require_int("workers", self.workers, 1) and not self.ray:
            raise OptionError("workers needs ray (--ray local, or a cluster's address).")
        require_positive("ray_timeout", self.ray_timeout)
        if self.video is not None:
            check_video_path(self.video)
        require_bool("resume_unchecked", self.resume_unchecked)

    @property
    def batch_size(self) -> int:
        """How many envs its batch has, if it has all its episodes to play."""
        return min(self.num_envs, len(self.seeds))

    @contextlib.contextmanager
    def loading_policy(self) -> Iterator[LoadedPolicy]:
        """Open its policy, which other jobs may then share within the block."""
        files = WatchedFiles(notes_reads=self.out is not None)
        with contextlib.ExitStack() as stack:
            stack.enter_context(hiding_secrets(self.settings.with_secrets()))
            stack.enter_context(seeded_generators(self.settings.seed))
            stack.enter_context(each_file_once())
            with files.watching():
                policy = stack.enter_context(opened(self.settings.policy))
            yield LoadedPolicy(policy, files)

    @contextlib.contextmanager
    def _begun(
        self, shared: LoadedPolicy | None
    ) -> Iterator[tuple[Start, OpenedPolicy, RunFolder | None]]:
        """Open its policy and its folder, plan its batch, and check that the folder is its own."""
        with contextlib.ExitStack() as stack:
            stack.enter_context(keeping_spares())
            if shared:
                stack.enter_context(seeded_generators(self.settings.seed))
            policy, files = shared or stack.enter_context(self.loading_policy())
            settings = dataclasses.replace(self.settings, files=files.for_next_task())
            stack.enter_context(hiding_secrets(settings.with_secrets()))
            if self.video or self.videos:
                stack.enter_context(opengl_for(settings))
            is_alone = self._is_alone(policy)
            num_envs = 1 if is_alone else self.num_envs
            if self.out is None:
                plan = plan_batch(settings, num_envs)
                yield Start(dataclasses.replace(settings, plan=plan), num_envs), policy, None
                return
            folder = stack.enter_context(RunFolder(self.out, settings.to_json(), self.seeds))
            checks = (
                num_envs,
                self.ray is not None,
                self.resume_unchecked,
                is_alone,
                self._verdicts,
            )
            yield start_in(folder, settings, policy, *checks), policy, folder

    def _is_alone(self, policy: OpenedPolicy) -> bool:
        """Tell whether the policy needs one episode at a time. Refuse a run that asks for more."""
        factory, options = policy.factory, self.settings.policy_options
        if not (isinstance(factory, MayRemember) and (why := factory.why_one_at_a_time(options))):
            return False
        if self.ray is not None or (self.chosen_size or 1) > 1:
            raise OptionError(f"{why} Otherwise leave out {'--ray' if self.ray else '--num-envs'}.")
        if self.chosen_size is None and self.batch_size > 1:
            warnings.warn(f"Episodes run one at a time. {why}", stacklevel=1)
        return True

    def require_own_folder(self, shared: LoadedPolicy | None = None) -> None:
        """Refuse a folder that holds another run, as `run` would. Nothing is written."""
        if self.out is not None and (user_path(self.out) / SETTINGS).exists():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # the run itself gives them
                with self._begun(shared):
                    pass

    def run(self, shared: LoadedPolicy | None = None, shows_filming: bool = False) -> Evaluation:
        """Score the episodes. The policy is loaded, unless it is `shared`."""
        shows_filming = (shows_filming or self.progress) and bool(self.video or self.videos)
        with self._begun(shared) as (start, policy, folder), counting_frames(shows_filming):
            _warn_if_endless(start.settings)
            if folder:
                remove_drafts(folder.path)
                folder.forget_rows_without_trajectories()
            result = self._scored(start, policy, folder)
            if folder:
                self._publish(result, start, policy, folder)
            return result

    def _scored(self, start: Start, policy: OpenedPolicy, folder: RunFolder | None) -> Evaluation:
        settings, seeds = start.settings, self.seeds
        rows = {row["seed"]: row for row in folder.rows} if folder else {}
        reused, films = len(rows), _films(seeds[: self.videos], seeds[0], self.video, folder, rows)
        done = set() if start.repeats_itself and len(rows) < len(seeds) else set(rows)
        schedule = Schedule(settings, policy, seeds, done, films, start.num_envs, folder)
        if self.ray is None:
            batches = schedule.here()
        else:
            batches = schedule.on_ray(self.ray, self.workers, self.ray_timeout)
        steps, seconds, reward = 0, 0.0, folder.reward if folder else "reward"
        backend, bar = (
            settings.plan.backend,
            progress_bar(len(seeds), "episode", self.progress, reused),
        )
        with bar, contextlib.closing(batches):
            for ended in batches:
                backend = backend.followed_by(ended.backend)
                new = [row for row in ended.rows if row["seed"] not in rows]
                if folder:
                    folder.note(ended.first_answers, ended.files, backend)
                    new = _stored(new, ended, films, folder)
                if ended.unscaled and new:
                    reward = ORIGINAL_REWARD
                rows.update((row["seed"], row) for row in new)
                steps, seconds = steps + ended.steps, seconds + ended.seconds
                bar.update(len(new))
        ordered = [rows[one] for one in seeds]
        if folder:
            warning, left_out, versions = folder.warning, folder.left_out, folder.versions()
        else:
            warning, left_out = None, []
            versions = {"versions": versions_used(settings, policy, self.ray is not None)}
        origin = {**backend._asdict(), **versions}
        summary = summarize_run(settings.to_json(), ordered, reward, warning, left_out, origin)
        return Evaluation(ordered, summary, steps / seconds if steps else 0.0, reused)

    def _publish(
        self, result: Evaluation, start: Start, policy: OpenedPolicy, folder: RunFolder
    ) -> None:
        rows = result.episodes
        folder.finish(result.summary, rows)
        if self.videos:
            shown = [*rows[: self.videos], *ranked(rows)[-self.videos :]]
            size = min(start.num_envs, self.batch_size)
            film_again(start.settings, policy.factory, shown, folder, size)
        folder.publish(REPORT, report_html(result.summary, rows, folder.path, self.video))


def _stored(
    new: list[Row], ended: Ended, films: Mapping[int, list[Path]], folder: RunFolder
) -> list[Row]:
    """Add episodes to a folder, and return their rows as it holds them."""
    rows = list(map(folder.with_its_columns, new))
    for seed in ended.recordings.keys() & films.keys():
        for film in films[seed]:
            save_curves(folder.path, film.name, ended.recordings[seed])
    if rows:
        folder.append(rows, ended.unscaled, ended.recordings, films)
    return rows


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
    limit, info = settings.options.get("max_episode_steps"), plugin_info(settings.env_id)
    if not limit and info and info.sets_own_limit and not settings.plan.is_endless:
        return
    with contextlib.suppress(ImportError, gymnasium.error.Error):  # making the env says more
        if (
            settings.max_steps is None
            and (limit or find_spec(settings.env_id).max_episode_steps or -1) == -1
        ):
            warnings.warn(
                f"{settings.env_id} has no time limit, so an episode that does not end by itself "
                "runs forever. Set max_steps (--max-steps N).",
                stacklevel=4,
            )


def default_batch(env_id: str) -> int:
    """Choose the batch size. An outside simulator gets one env, since the user starts each."""
    info = plugin_info(env_id)
    return 1 if info and info.nondeterministic else DEFAULT_NUM_ENVS
