"""Chooses the checks for a name, and runs them where a hang or a crash cannot spread."""

import functools
import json
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from envcore._host.discovery import declared
from envcore._host.extras import EXTRAS, install_hint
from envcore._host.isolation import call_isolated
from envcore._host.registry import REGISTRY
from envcore.errors import OptionError, UnknownNameError, suggest, summarize
from envcore.options import require_positive
from envcore.testing import (
    addition_checks,
    batch_checks,
    env_checks,
    neighbour_checks,
    plugin_checks,
    state_checks,
)
from envcore.testing.subject import Broken, CannotRun, Check, Subject
from envcore.toolkit.aliases import OptionMap

_CHECKS = {
    "plugin": [*plugin_checks.PLUGIN_CHECKS, *neighbour_checks.CHECKS],
    "env": [*env_checks.CHECKS, *batch_checks.CHECKS, *state_checks.CHECKS],
    "wrapper": addition_checks.ADDITION_CHECKS,
    "view": addition_checks.ADDITION_CHECKS,
}
_NO_DISPLAY = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}
_MISHAP_REMEDY = (
    "Give every wait a timeout, and run the env under `python -X "
    "faulthandler`. If it is only slow, raise --timeout."
)


@dataclass(frozen=True)
class Result:
    """The outcome of one check. `status` is "passed", "failed", "advice" or "skipped"."""

    subject: str
    check: str
    status: str
    seen: str = ""
    remedy: str = ""

    def fails(self, strict: bool) -> bool:
        """Return whether this fails the kit. Advice does so only if `strict`."""
        return self.status == "failed" or (strict and self.status == "advice")


def subjects_of(name: str, options: OptionMap | None = None) -> list[Subject]:
    """List what the kit checks for a name: the plugin, then its envs, wrappers and views."""
    try:
        options = json.loads(json.dumps(dict(options or {})))  # they go to another process
    except (TypeError, ValueError) as error:
        raise OptionError(f"The kit's options must be a dict that JSON can hold: {error}") from None
    namespace = name.partition("/")[0]
    plugin = REGISTRY.plugin(namespace)
    if plugin is None:
        known = [one.name for one in REGISTRY.working()]
        if namespace in EXTRAS:
            hint = install_hint(namespace.replace("_", "-"))
        else:
            hint = suggest(namespace, known)
        raise UnknownNameError(f"No plugin {namespace!r} is installed. {hint}")
    offered = [
        Subject(kind, one, options if kind == "env" else {})
        for kind in ("env", "wrapper", "view")
        for one in plugin.catalog.names(kind)
    ]
    chosen = [subject for subject in offered if name in (namespace, subject.name)]
    if not chosen and name != namespace:
        raise UnknownNameError(
            f"Unknown name {name!r}. {suggest(name, [one.name for one in offered])}"
        )
    return [Subject("plugin", namespace), *chosen]


def _checks_for(kind: str) -> list[Check]:
    """List our checks, and those that packages declare in the group `envcore.checks`."""
    added = [check for point in declared("envcore.checks") for check in point.load().get(kind, ())]
    return [*_CHECKS[kind], *added]


def _checks_of(subject: Subject) -> list[Check]:
    return [check for check in _checks_for(subject.kind) if check.applies(subject)]


def run_kit(
    name: str, timeout: float | None = None, options: OptionMap | None = None
) -> Iterator[Result]:
    """Run the kit, and yield a `Result` for each check.

    Args:
        name: A plugin, or one of its ids.
        timeout: Seconds per check. By default 60, or what the plugin asks for.
        options: For each env that is tried.

    Raises:
        UnknownNameError: No such plugin or id is installed.
        PluginError: The plugin did not load.
    """
    if timeout is not None:
        require_positive("timeout", timeout)
    for subject in subjects_of(name, options):
        yield from _run_subject(subject, timeout)


def _run_subject(subject: Subject, timeout: float | None) -> Iterator[Result]:
    checks = _checks_of(subject)
    calls = [[subject.kind, subject.name, check.name, subject.options] for check in checks]
    hung = None
    outcomes = call_isolated(f"{__name__}:run_here", calls, timeout, _NO_DISPLAY)
    for check in checks:
        if hung:  # each further check would wait as long
            yield Result(subject.name, check.name, "skipped", f"{hung} hung")
        elif mishap := (outcome := next(outcomes)).mishap:
            hung = check.name if mishap.startswith("It hung") else None
            yield Result(subject.name, check.name, "failed", mishap, _MISHAP_REMEDY)
        else:
            status, seen = outcome.value
            yield Result(
                subject.name,
                check.name,
                status,
                seen,
                check.remedy if status in ("failed", "advice") else "",
            )
    if hung:
        outcomes.close()
    next(outcomes, None)  # lets the process end


def run_here(kind: str, name: str, check_name: str, options: OptionMap) -> tuple[str, str]:
    """Run one check in this process, and return its status and what it saw."""
    (check,) = (check for check in _checks_for(kind) if check.name == check_name)
    try:
        check.run(Subject(kind, name, options))
    except CannotRun as reason:
        return "skipped", str(reason)
    except Broken as error:
        seen = str(error)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        seen = f"{summarize(error)} ({Path(frame.filename).name}, line {frame.lineno})"
    else:
        return "passed", ""
    return "failed" if check.required else "advice", seen


def kit_tests(
    *names: str,
    strict: bool = False,
    timeout: float | None = None,
    options: OptionMap | None = None,
) -> Callable[..., None]:
    """Make a pytest case of each check: `test_kit = kit_tests("maze")`.

    Args:
        names: Plugins, or their ids.
        strict: Whether advice fails too.
        timeout: As for `run_kit`.
        options: As for `run_kit`.

    Raises:
        UnknownNameError: No such plugin or id is installed.
        PluginError: The plugin did not load.
    """
    import pytest

    subjects = dict.fromkeys(subject for name in names for subject in subjects_of(name, options))

    @functools.cache
    def results(subject: Subject) -> dict[str, Result]:
        return {result.check: result for result in _run_subject(subject, timeout)}

    def test_kit(subject: Subject, check: str) -> None:
        result = results(subject)[check]
        if result.status == "skipped":
            pytest.skip(result.seen)
        if result.fails(strict):
            pytest.fail(f"{result.seen}\nTo fix it: {result.remedy}", pytrace=False)

    cases: list[Any] = [
        pytest.param(subject, check.name, id=f"{subject.name}-{check.name}")
        for subject in subjects
        for check in _checks_of(subject)
        if strict or check.required
    ]
    return pytest.mark.parametrize(("subject", "check"), cases)(test_kit)
