"""The command `envcore doctor`, which reports what works on this machine."""

import argparse
import platform
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Literal

from envcore import api
from envcore._host.discovery import Plugin
from envcore._host.extras import EXTRAS
from envcore._host.isolation import Outcome, call_isolated
from envcore._host.registry import DISABLE_VARIABLE, DISABLED, REGISTRY, disabling
from envcore.errors import summarize
from envcore.toolkit.commands import Subcommands, add_command
from envcore.toolkit.diagnosis import installed_version

_SECONDS = 120
_AT_ONCE = 4


def add_to(commands: Subcommands) -> None:
    """Add this command to the parser."""
    diagnoses = _Diagnoses()
    parser = add_command(commands, "doctor", _doctor)
    parser.set_defaults(diagnoses=diagnoses, meanwhile=diagnoses.begin)


class _Diagnoses:
    """Runs each plugin's checks in a process of its own, several at once."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_AT_ONCE)
        self.futures: dict[str, Future[list[Outcome]]] = {}

    def begin(self, names: Iterable[str], left_out: Iterable[str] = ()) -> None:
        """Start the checks of some plugins, even while the import of others is still awaited."""
        variables = {DISABLE_VARIABLE: disabling(*left_out)}
        for name in (name for name in names if name not in self.futures):
            outcomes = call_isolated(f"{__name__}:diagnose_here", [[name]], _SECONDS, variables)
            self.futures[name] = self._pool.submit(list, outcomes)


def _doctor(args: argparse.Namespace) -> int:
    """Say which plugins work here, and why the others do not."""
    versions = ", ".join(
        f"{name} {installed_version(name)}" for name in ("envcore", "gymnasium", "numpy")
    )
    print(
        f"{versions}; Python {platform.python_version()} on "
        f"{platform.system()} {platform.machine()}"
    )
    errors = 0
    args.diagnoses.begin(plugin.name for plugin in REGISTRY.working())
    for plugin in REGISTRY.plugins:
        print(f"\n{plugin.name} ({plugin.distribution})")
        for level, text in _findings(plugin, args.diagnoses):
            print(f"  {level:<8}{text}", flush=True)
            errors += level == "error"
    installed = {plugin.name for plugin in REGISTRY.plugins}
    if missing := [name.replace("_", "-") for name in EXTRAS if name not in installed]:
        print(f"\nExtras that are not installed: {', '.join(missing)}")
    return int(errors > 0)


def _findings(plugin: Plugin, diagnoses: _Diagnoses) -> list[tuple[str, str]]:
    if problem := REGISTRY.problem_of(plugin):
        return [("off" if problem == DISABLED else "error", f"left out: {problem}")]
    findings = [("ok", "the plugin loads")]
    if plugin.wrapped_hooks:
        hooks = ", ".join(plugin.wrapped_hooks)
        advice = f"To see that it leaves their numbers alone, run: envcore check {plugin.name}"
        findings.append(("warning", f"it has hook wrappers on all plugins' {hooks}. {advice}"))
    (outcome,) = diagnoses.futures[plugin.name].result()
    return [*findings, *([("error", outcome.mishap)] if outcome.mishap else outcome.value)]


def diagnose_here(namespace: str) -> list[tuple[str, str]]:
    """Run one plugin's checks in this process, and return each finding's level and text.

    A plugin with no `diagnose` hook has its first env made, which shows that its simulator imports.
    """
    findings = []
    try:
        plugin = REGISTRY.plugin(namespace)
        assert plugin is not None
        own = REGISTRY.call(plugin.hooks, "diagnose")
        for finding in own or ():
            findings.append((finding.level, finding.text))
        if own is None and plugin.catalog.envs:
            findings.append(_try_to_make(plugin.catalog.envs[0].id))
    except Exception as error:
        findings.append(("error", f"its checks raised {summarize(error)}"))
    return [(str(level), str(text)) for level, text in findings]


def _try_to_make(env_id: str) -> tuple[Literal["ok", "warning", "error"], str]:
    try:
        api.make(env_id).close()
    except ImportError as error:
        return "error", f"its simulator does not import: {summarize(error)}"
    except Exception as error:
        return "warning", f"{env_id} cannot be made with no options: {summarize(error)}"
    return "ok", f"{env_id} can be made"
