"""`envcore doctor`."""

import argparse
import platform
from typing import Any

from envcore.cli.running import add_command
from envcore.registry import DISABLED, EXTRAS, REGISTRY

_SECONDS = 120


def add_to(commands: Any) -> None:
    add_command(commands, "doctor", _doctor)


def _doctor(args: argparse.Namespace) -> int:
    """Say which plugins work here, and why the others do not."""
    from envcore.diagnosis import installed_version
    from envcore.isolation import call_isolated

    versions = ", ".join(
        f"{name} {installed_version(name)}" for name in ("envcore", "gymnasium", "numpy")
    )
    print(
        f"{versions}; Python {platform.python_version()} on "
        f"{platform.system()} {platform.machine()}"
    )
    errors = 0
    for plugin in REGISTRY.plugins:
        print(f"\n{plugin.name} ({plugin.distribution})", flush=True)
        if problem := REGISTRY.problem_of(plugin):
            findings = [("off" if problem == DISABLED else "error", f"left out: {problem}")]
        else:
            (outcome,) = call_isolated("envcore.diagnosis:diagnose_here", [[plugin.name]], _SECONDS)
            findings = [
                ("ok", "the plugin loads"),
                *([("error", outcome.mishap)] if outcome.mishap else outcome.value),
            ]
        for level, text in findings:
            print(f"  {level:<8}{text}", flush=True)
            errors += level == "error"
    installed = {plugin.name for plugin in REGISTRY.plugins}
    if missing := [name.replace("_", "-") for name in EXTRAS if name not in installed]:
        print(f"\nExtras that are not installed: {', '.join(missing)}")
    return int(errors > 0)
