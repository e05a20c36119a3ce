"""Imports plugins in other processes first, to learn which would hang or crash this one."""

import contextlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from importlib_metadata import EntryPoint

from envcore._host.discovery import load_plugin
from envcore._host.isolation import Outcome, call_isolated
from envcore._host.registry import DISABLE_VARIABLE, disabling
from envcore.hookspecs import PROJECT

IMPORT_SECONDS = 12.0
NEEDED_IMPORT_SECONDS = 120.0
_USUAL_SECONDS = 2.0


def unfit_plugins(
    points: Sequence[EntryPoint], needed: str, meanwhile: Callable[[list[str], list[str]], object]
) -> dict[str, str]:
    """Map each plugin that hangs or crashes on import to its error, by its entry point's value.

    `needed` names a plugin that the command cannot do without, and which gets more time. Before a
    long wait, `meanwhile` is called with the names of the plugins that import well, and of the
    others.
    """
    variables = {DISABLE_VARIABLE: disabling(*(point.name for point in points))}

    def trials(tried: Sequence[EntryPoint], seconds: float) -> list[Outcome]:
        """Import plugins in one process, up to the first that hangs or crashes."""
        calls = [[point.name, point.value] for point in tried]
        outcomes = []
        with contextlib.closing(
            call_isolated(f"{__name__}:load", calls, seconds, variables)
        ) as run:
            for outcome in run:
                outcomes.append(outcome)
                if outcome.mishap:
                    break
        return outcomes

    def alone(point: EntryPoint) -> Outcome:
        return trials([point], NEEDED_IMPORT_SECONDS if point.name == needed else IMPORT_SECONDS)[0]

    # One process serves while all goes well. The rest get one each, so that hangs do not add up.
    rest = points[sum(not outcome.mishap for outcome in trials(points, _USUAL_SECONDS)) :]
    with ThreadPoolExecutor(len(rest) + 1) as pool:
        futures = {point: pool.submit(alone, point) for point in rest}
        if wait(futures.values(), _USUAL_SECONDS).not_done:
            doubted = [
                p.name for p, one in futures.items() if not one.done() or one.result().mishap
            ]
            meanwhile([point.name for point in points if point.name not in doubted], doubted)
    outcomes = [futures[point].result() for point in rest]
    return {
        point.value: (
            f"importing it stops any program that uses envcore. {outcome.mishap} To disable it, "
            f"set {DISABLE_VARIABLE}={point.name}"
        )
        for point, outcome in zip(rest, outcomes, strict=True)
        if outcome.mishap
    }


def load(name: str, value: str) -> None:
    """Import one plugin. The trial process runs this."""
    load_plugin(EntryPoint(name, value, PROJECT))
