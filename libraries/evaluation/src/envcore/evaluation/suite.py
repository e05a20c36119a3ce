"""Scores one policy on many tasks, each into a folder of its own: `envcore.evaluate_suite`."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from envcore.errors import EnvcoreError, OptionError
from envcore.evaluation.comparing.contenders import Contender, run_of
from envcore.evaluation.comparing.suites import SuiteSide, compare_suites
from envcore.evaluation.evaluate import job_for
from envcore.evaluation.job import Evaluation, Job, LoadedPolicy
from envcore.evaluation.many_runs import holding, require_metric, sharing_workers, write_listing
from envcore.evaluation.reporting.report import policy_label
from envcore.evaluation.reporting.suite_formats import as_html
from envcore.evaluation.running.loading import Policy, named_for
from envcore.evaluation.selecting import groups_of, select_ids
from envcore.evaluation.storing.listings import SUITE, SUITE_VERSION
from envcore.evaluation.storing.stored_run import REPORT
from envcore.evaluation.suite_tasks import Task, tasks_of_ids, tasks_of_values
from envcore.toolkit.aliases import JsonObject, OptionMap, Unchecked
from envcore.toolkit.atomic import PathLike, reporting_write_errors, user_path, write_text
from envcore.toolkit.definitions import explain
from envcore.toolkit.progress import progress_bar

_MOST_CAUSES = 10  # in the message of a suite whose tasks have failed


@dataclass(frozen=True)
class SuiteEvaluation:
    """What `evaluate_suite` returns.

    `tasks` has each task's `Evaluation`, by its name. `summary` is what `compare` gives for this
    suite alone.
    """

    tasks: dict[str, Evaluation]
    summary: JsonObject

    @property
    def overall(self) -> JsonObject:
        """The `mean` of the tasks' means, and its 95% interval as `ci95`."""
        return {name: self.summary["runs"][0][name] for name in ("mean", "ci95")}


def evaluate_suite(
    ids: str | Iterable[str],
    policy: Policy = "random",
    *,
    tasks: Mapping[str, Iterable[Unchecked]] | None = None,
    out: PathLike | None = None,
    metric: str | None = None,
    progress: bool = False,
    **arguments: Unchecked,
) -> SuiteEvaluation:
    """Score a policy on several tasks, with the same seeds on each.

    Args:
        ids: Ids, patterns such as `"metaworld/*"`, and groups such as `"metaworld/@MT10"`. Up to
            10,000 tasks.
        policy: As for `evaluate`. It is loaded once. In a path or a name, `{name}` stands for the
            id's name, such as `PickPlace`, or for the value, and then each task loads its own.
        tasks: For one id, an option whose values are the tasks: `{"option.KEY": [...]}` of the
            env, or `{"reset.KEY": [...]}` of its `reset`. Each is named by its value, as text.
        out: A folder, which gets a run folder for each task. If it holds them, they go on.
        metric: What the summary is of. By default `success` if every task has it, else `return`.
        progress: Whether to draw a bar on standard error.
        arguments: Any others of `evaluate`, but `video`.

    Raises:
        EnvcoreError: Some tasks failed. The others have run, and their results are in `out`.
        DataError: `out` holds other runs. Nothing has run.
        OptionError: An argument is unusable.
        UnknownNameError: An id or a group is unknown, or a pattern matches nothing.
    """
    return Suite(ids, lambda _: {**arguments, "policy": policy}, out, metric, tasks).run(progress)


class Suite:
    """The jobs of some tasks. `arguments_for` gives those of `evaluate` for an id."""

    def __init__(
        self,
        ids: str | Iterable[str],
        arguments_for: Callable[[str], OptionMap],
        out: PathLike | None,
        metric: str | None,
        tasks: Mapping[str, Iterable[Unchecked]] | None = None,
    ) -> None:
        chosen = select_ids(ids)
        if tasks is None:
            own, self._groups = tasks_of_ids(chosen, arguments_for), groups_of(chosen)
        else:
            own, self._groups = tasks_of_values(chosen, arguments_for(chosen[0]), tasks), {}
        self._out, self._metric = None if out is None else user_path(out), metric
        self._folders = {name: task.folder for name, task in own.items()}
        self._policy = arguments_for(chosen[0]).get("policy", "random")
        self._jobs = {name: self._job(name, task) for name, task in own.items()}
        self._first = next(iter(self._jobs.values()))
        if self._first.video is not None:
            raise OptionError("A suite takes videos (--videos N), and not video.")
        require_metric(metric, self._first)

    @property
    def _has_own_policies(self) -> bool:
        return self._first.settings.policy is not self._policy

    def _job(self, name: str, task: Task) -> Job:
        own = {
            "policy": named_for(self._policy, task.short_name),
            "out": self._out and self._out / task.folder,
        }
        job = job_for(task.env_id, {**task.arguments, **own})
        return dataclasses.replace(job, settings=dataclasses.replace(job.settings, task=name))

    def run(self, progress: bool) -> SuiteEvaluation:
        """Score every task, and write the suite's page if it has a folder."""
        with contextlib.ExitStack() as stack:
            if self._out:
                runs = [self._out / name for name in self._folders.values()]
                stack.enter_context(holding(self._out / SUITE, runs))
            stack.enter_context(sharing_workers(self._first))
            shared = None
            if not self._has_own_policies:
                shared = stack.enter_context(self._first.loading_policy())
            # Now, so that no task gets the scores of another policy than the stored ones have.
            for job in self._jobs.values():
                job.require_own_folder(shared)
            self._list_tasks()
            results = dict(self._results(shared, progress))
            summary = compare_suites([self._as_side(results)], self._metric)
            if self._out:
                write_text(self._out / REPORT, as_html(summary, self._out))
        return SuiteEvaluation(results, summary)

    def _list_tasks(self) -> None:
        if self._out:
            with reporting_write_errors(self._out):
                (self._out / REPORT).unlink(missing_ok=True)  # it may speak of other tasks
            listing = {"episodes": len(self._first.seeds), "tasks": self._folders}
            version = {"format_version": SUITE_VERSION}
            write_listing(self._out / SUITE, {**version, **listing, "groups": self._groups})

    def _results(
        self, shared: LoadedPolicy | None, progress: bool
    ) -> Iterator[tuple[str, Evaluation]]:
        failures: dict[str, Exception] = {}
        with progress_bar(len(self._jobs), "task", progress) as bar:
            for env_id, job in self._jobs.items():
                try:
                    yield env_id, job.run(shared, shows_filming=progress)
                except Exception as error:  # an env may raise anything
                    failures[env_id] = error
                bar.update()
        if failures:
            raise _failure(failures, len(self._jobs)) from next(iter(failures.values()))

    def _as_side(self, results: Mapping[str, Evaluation]) -> SuiteSide:
        name = policy_label(self._first.settings.to_json()["policy"])
        name = policy_label(str(self._policy)) if self._has_own_policies else name
        wanted, tasks = [self._metric] if self._metric else ["success", "return"], {}
        for env_id, result in results.items():
            path = self._out / self._folders[env_id] if self._out else Path(env_id)
            tasks[env_id] = Contender(name, [run_of(path, result.summary, result.episodes, wanted)])
        return SuiteSide(name, name, [self._out] if self._out else [], tasks, self._groups)


def _failure(failures: Mapping[str, Exception], count: int) -> EnvcoreError:
    """Make one error of the tasks' own. It has their type, if they share one of ours."""
    by_cause: dict[str, list[str]] = {}
    for env_id, error in failures.items():
        cause = " ".join([explain(error), *getattr(error, "__notes__", ())])
        by_cause.setdefault(cause, []).append(env_id)
    lines = [f"{len(failures)} of {count} tasks failed, so there is no overall score."]
    for cause, ids in list(by_cause.items())[:_MOST_CAUSES]:
        lines.append(f"{', '.join(ids)}: {cause}")
    if rest := [one for ids in list(by_cause.values())[_MOST_CAUSES:] for one in ids]:
        lines.append(f"These failed too: {', '.join(rest)}.")
    kinds = {type(error) for error in failures.values()}
    kind = kinds.pop() if len(kinds) == 1 else EnvcoreError
    return (kind if issubclass(kind, EnvcoreError) else EnvcoreError)("\n".join(lines))
