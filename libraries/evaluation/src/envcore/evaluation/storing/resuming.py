"""Decides whether a folder's episodes are of the experiment that is asked for.

A folder keeps fingerprints of its experiment: digests, the policy's first answers, and the rows
themselves. Each is taken again and compared, the cheapest first. One that differs is a doubt,
unless it also differs from itself.
"""

import dataclasses
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from envcore.errors import DataError, EnvcoreError, summarize
from envcore.evaluation.digests import MOST_FILES, file_digest, text_digest
from envcore.evaluation.running.answers import FirstAnswers
from envcore.evaluation.running.loading import OpenedPolicy
from envcore.evaluation.running.random_policy import random_policy
from envcore.evaluation.running.replay import Finding, Replay
from envcore.evaluation.running.seed_trial import plan_batch
from envcore.evaluation.running.settings import Settings
from envcore.evaluation.running.success import ANY, LOST
from envcore.evaluation.storing import identity as labels
from envcore.evaluation.storing.changes import changes_since
from envcore.evaluation.storing.folder import RunFolder
from envcore.evaluation.storing.identity import Identity
from envcore.evaluation.storing.stored_run import FRESH, first_answers_in, ran_side_by_side
from envcore.evaluation.storing.summary import hook_wrappers
from envcore.evaluation.storing.versions import spelling
from envcore.toolkit.aliases import JsonObject
from envcore.toolkit.hosting import find_spec, plugin_info
from envcore.toolkit.redaction import is_secret_name, without_secrets

UNCHECKED = "Resumed with --resume-unchecked, so its episodes may be of two experiments, since"
_ANYWAY = "To resume anyway, add --resume-unchecked (resume_unchecked=True)."
_PARTIAL = (labels.CODE, labels.MODULE)
_FINDINGS = {
    Finding.OTHER_ANSWERS: "the policy answers its first observations differently",
    Finding.OTHER_SCORES: (
        "its first episodes score differently when replayed: the env or the policy has "
        "changed, or rounds differently on this machine or at this --num-envs"
    ),
}


class Start(NamedTuple):
    """How a run begins.

    `repeats_itself` says that an unseeded env draws the same episodes whenever it is made anew.
    The stored ones must then be played again, or the new ones would be their copies.
    """

    settings: Settings
    num_envs: int
    repeats_itself: bool = False


class Verdict(NamedTuple):
    """What the check of a folder has found.

    Attributes:
        doubt: The first reason why its episodes may be of another experiment.
        answers: The policy's first answers today, if it was asked.
        reports_success: Whether a stored episode, played again, has said if it succeeded.
        repeats_itself: Whether an unseeded env may have begun as it did in the stored run.
    """

    doubt: str | None
    answers: FirstAnswers | None
    reports_success: bool
    repeats_itself: bool


def start_in(
    folder: RunFolder,
    settings: Settings,
    policy: OpenedPolicy,
    num_envs: int,
    on_ray: bool,
    unchecked: bool,
    is_alone: bool,
    verdicts: dict[str, Verdict],
) -> Start:
    """Plan a run's batch, and tell its folder which experiment it holds.

    `is_alone` says that the policy may remember, and so is given one episode at a time.
    `verdicts` keeps what was found, so that the same folder and files are not played twice.

    Raises:
        DataError: It has other settings. Or its episodes may be of another experiment, and
            `unchecked` is not set.
    """
    stored = folder.stored
    if stored:
        _require_same_settings(folder.path, stored, settings.to_json(), policy.neutral_options)
        folder.require_no_further_seeds()
    plan = plan_batch(settings, num_envs, folder.may_use_own_batch)
    settings = dataclasses.replace(settings, plan=dataclasses.replace(plan, backend=folder.backend))
    folder.identity = Identity(settings, policy, on_ray)
    if not stored:
        return Start(settings, num_envs)
    check = _Check(folder, settings, policy, num_envs)
    if (case := check.digest()) not in verdicts:
        verdicts[case] = check.verdict(is_alone)
    doubt, answers, reports_success, repeats_itself = verdicts[case]
    if doubt:
        if not unchecked:
            raise DataError(f"{folder.path} cannot be resumed, since {doubt}. {FRESH} {_ANYWAY}")
        folder.mark_mixed(f"{UNCHECKED} {doubt.partition('. ')[0]}.", answers)
        plan = dataclasses.replace(plan, backend=folder.backend)
        settings = dataclasses.replace(settings, plan=plan)
    elif stored["format_version"] < 3:
        folder.warning = None  # an earlier release's doubt, which the check has settled
    if reports_success and not any("success" in row for row in folder.rows):
        folder.left_out = ["success", LOST]
    elif "success" not in stored and any(row.get("success") for row in folder.rows):
        folder.left_out = [*folder.left_out, LOST]
    return Start(settings, num_envs, repeats_itself)


def _require_same_settings(
    folder: Path, stored: JsonObject, settings: JsonObject, neutral: Collection[str]
) -> None:
    options, given = dict(stored.get("options") or {}), settings["options"]
    for change in changes_since(stored):
        options |= {key: given[key] for key in change.former_options if key in given}
    then, now = stored.get("policy_options") or {}, settings["policy_options"]
    kept = {key: then[key] for key in then if key not in neutral}
    kept |= {key: now[key] for key in now if key in neutral}
    meant = {**stored, "options": options, "policy_options": kept}
    # An earlier release stored no rule of success: the check looks at its rows.
    if "success" not in stored or (settings["success"] or "") == stored.get("success_rule"):
        meant["success"] = settings["success"]
    for name, value in settings.items():
        if meant.get(name) != value:
            raise DataError(
                f"{folder} holds a run with different settings: its {name} is "
                f"{stored.get(name)!r}, not {value!r}. {FRESH}"
            )


class _Check:
    """Compares a folder's experiment with today's: by its records, and then by playing it."""

    def __init__(
        self, folder: RunFolder, settings: Settings, policy: OpenedPolicy, num_envs: int
    ) -> None:
        self._stored, self._settings, self._identity = folder.stored, settings, folder.identity
        self._folder = folder
        self._neutral = [f"the policy option {name}" for name in policy.neutral_options]
        self._is_random = policy.factory is random_policy
        rows = {row["seed"]: row for row in folder.rows}
        self._replay = None
        spec = find_spec(settings.env_id)
        self._is_seeded = not (settings.unseeded or spec.nondeterministic)
        # A plugin's outside simulator serves one run, and is not started for a check.
        if rows and not (spec.nondeterministic and plugin_info(spec.id)):
            size = 1 if settings.plan.runs_alone else min(num_envs, len(rows))
            first = first_answers_in(folder.path, folder.stored)
            if first is None or (settings.plan.runs_alone and first.num_envs > 1):
                first = FirstAnswers(min(rows), size, size, False)
            self._replay = Replay(settings, policy.factory, first, rows)

    def digest(self) -> str:
        """Digest all that can be seen without playing."""
        changed = list(filter(self._is_gone_or_changed, self._stored.get("files_read", ())))
        seen = [self._identity.to_json(), self._settings.files.read, changed]
        return text_digest(repr([self._stored, self._folder.rows, seen]))

    def verdict(self, is_alone: bool) -> Verdict:
        """Compare the fingerprints, as far as the first doubt."""
        self._require_same_success_rule()
        doubt, replay = next(self._doubts(is_alone), None), self._replay
        if replay is None:
            return Verdict(doubt, None, False, False)
        then, now = replay.first.calls, replay.answers
        begins_alike = not then or now is None or then[0][0] == now.calls[0][0]
        is_seeded = self._is_seeded
        return Verdict(
            doubt, now, is_seeded and replay.reports_success, not is_seeded and begins_alike
        )

    def _require_same_success_rule(self) -> None:
        """Refuse to judge by the last step where an earlier release counted success at any."""
        rule, rows = self._settings.success, self._folder.rows
        if "success" in self._stored or not any(row.get("success") for row in rows):
            return  # a failure at every step is one under both rules
        if rule is None and self._replay:
            rule = self._replay.success_rule()
        if rule != ANY:
            raise DataError(
                f"{self._folder.path} cannot be resumed: it counted success at any step, and this "
                f"run would count it at the last. To resume as before, add --success any. {FRESH}"
            )

    def _doubts(self, is_alone: bool) -> Iterator[str]:
        """Yield each reason why the stored episodes may be of another experiment."""
        if is_alone and self._folder.rows and ran_side_by_side(self._stored):
            yield (
                "its episodes ran side by side on a server that may remember. If it keeps nothing "
                "between messages, add --policy-option stateless=true"
            )
        yield from self._declared_changes()
        yield from self._other_simulators()
        yield from self._unidentified()
        yield from self._other_digests()
        try:
            finding = self._replayed()
        except Exception as error:  # an env may raise anything
            cause = str(error) if isinstance(error, EnvcoreError) else summarize(error)
            yield f"it could not be checked against its stored episodes. {cause.rstrip('.')}"
            return
        yield from self._other_files()
        if finding in _FINDINGS:
            yield _FINDINGS[finding]
        elif finding is not Finding.SAME:
            yield from self._what_only_a_replay_could_settle()
        elif self._stored["format_version"] == 2 and self._stored.get("policy_warning"):
            yield "some of its episodes were added while its policy answered differently"

    def _declared_changes(self) -> Iterator[str]:
        given = self._settings.options
        for change in changes_since(self._stored):
            former = change.former_options
            if not former:
                yield change.reason
            elif any(str(given.get(key)) != str(value) for key, value in former.items()):
                way = " ".join(f"--option {key}={value}" for key, value in former.items())
                yield f"{change.reason}. To resume as before, add {way}"

    def _other_simulators(self) -> Iterator[str]:
        then = {spelling(name): one for name, one in self._stored["versions"].items()}
        for name in self._identity.simulators:
            before, now = then.get(spelling(name)), self._identity.versions.get(name)
            if before and now and before != now:
                yield (
                    f"its episodes were played on {name} {before}, and {now} is installed. Install "
                    f"{name}=={before} again"
                )

    def _unidentified(self) -> Iterator[str]:
        unknown = [*self._identity.unknown, *self._stored.get("unidentified", ())]
        if labels.UNSEEN_WEIGHTS in unknown:
            yield (
                "a server's weights cannot be seen. A run resumes only if it was begun with "
                "--policy-option version=..., and has the same"
            )
        elif unknown:
            yield (
                f"{unknown[0]} cannot be identified. Use a function at the top of a file, with "
                "options that are plain data, arrays or paths"
            )
        if len(self._stored.get("files_read", ())) > MOST_FILES:
            yield f"its policy read over {MOST_FILES:,} files, which is more than are checksummed"

    def _other_digests(self) -> Iterator[str]:
        if self._stored["format_version"] == 1:
            return
        then, now = self._stored.get("digests") or {}, self._identity.digests
        paths = {**(self._stored.get("files") or {}), **self._identity.paths}
        restored = {key for change in changes_since(self._stored) for key in change.former_options}
        changed = [
            label
            for label in {**then, **now}
            if then.get(label) != now.get(label)
            and label not in (*self._identity.shipped, *self._neutral)
            and label.removeprefix("the option ") not in restored
            and not (label.startswith(_PARTIAL) and not (label in then and label in now))
            and not self._was_digested_with_secrets(label)
        ]
        for label in sorted(changed, key=lambda label: label not in paths):
            what = f"{paths[label]} ({label})" if label in paths else label
            yield f"{what} has changed since its episodes were stored"

    def _was_digested_with_secrets(self, label: str) -> bool:
        """Tell whether a digest differs only since format 2 took secrets for settings."""
        if self._stored["format_version"] > 2:
            return False
        given, name = self._settings.with_secrets(), label.rpartition(" ")[2]
        value = {**given["options"], **given["policy_options"]}.get(name)
        is_hidden = is_secret_name(name) or without_secrets(value) != value
        return is_hidden or label == labels.ADDRESS_PARTS

    def _replayed(self) -> Finding | None:
        """Play as much as it takes to tell. It is `None` where playing can tell nothing."""
        replay = self._replay
        if replay is None:
            return None
        finding = replay.check(whole=False) if replay.first.calls else Finding.SAME
        if not self._is_seeded:
            return finding if finding is Finding.OTHER_ANSWERS else None
        if finding is Finding.SAME and self._anything_has_moved(replay):
            return replay.check(whole=True)
        return finding

    def _anything_has_moved(self, replay: Replay) -> bool:
        """Tell whether something has changed that could matter after the first answers."""
        stored, identity = self._stored, self._identity
        return (
            replay.answers is None
            or not replay.first.saw_the_same(replay.answers)
            or stored["versions"] != identity.versions
            or stored.get("hints") != identity.hints
            or stored.get("hook_wrappers") != hook_wrappers()
            or bool(self._newly_read())
            or any(map(self._is_gone_or_changed, stored.get("files_read", ())))
        )

    def _newly_read(self) -> list[str]:
        known = set(self._stored.get("files_read", {}).values())
        return [path for path, one in self._settings.files.read.items() if one not in known]

    def _is_gone_or_changed(self, path: str) -> bool:
        """Tell whether a file that the policy read is neither there, nor read from elsewhere."""
        digest, now = self._stored["files_read"][path], self._settings.files
        if path in now.read:
            return bool(now.read[path] != digest)
        if path in now.changing or digest in now.read.values():
            return False
        return not Path(path).is_file() or file_digest(Path(path)) != digest

    def _other_files(self) -> Iterator[str]:
        then, now = self._stored.get("files_read", {}), self._settings.files.read
        for path in filter(self._is_gone_or_changed, then):
            yield f"{path}, which its policy read, has changed since its episodes were stored"
        # Python imports a module only once, so those come and go.
        dropped = [path for path, one in then.items() if one not in now.values()]
        dropped, added = (
            [path for path in paths if not path.endswith(".py")]
            for paths in (dropped, self._newly_read())
        )
        if dropped and added:
            yield f"its policy reads {added[0]}, where it read {dropped[0]}"

    def _what_only_a_replay_could_settle(self) -> Iterator[str]:
        stored, cause = self._stored, "its episodes cannot be repeated"
        if (stored["format_version"] == 1 or stored.get("unverified")) and not self._is_random:
            yield f"it was begun with no checksums of its policy, and {cause}"
        for code in (labels.ENV_CODE, labels.ENV_IMPORTS):
            if stored.get("hints", {}).get(code) not in (None, self._identity.hints[code]):
                yield f"{code} has changed, and {cause}"
