"""Asks the plugins whether a run that an earlier release stored would score otherwise today."""

from collections.abc import Iterator

import envcore
from envcore import Change
from envcore.evaluation.storing.stored_run import release_of
from envcore.toolkit.aliases import JsonObject
from envcore.toolkit.hosting import REGISTRY


def changes_since(stored: JsonObject) -> Iterator[Change]:
    """Yield what has changed for a run with these settings, since it was stored."""
    since = release_of(stored)
    if envcore.__version__.startswith(f"{since}."):
        return
    env_id, env_options = stored.get("env_id", ""), stored.get("options") or {}
    asked = {"env_id": env_id, "env_options": env_options, "since": since}
    for name, options in [(env_id, env_options), *wrappers_in(stored)]:
        for plugin in REGISTRY.working():
            if str(name).startswith(f"{plugin.name}/"):
                hook = "describe_change"
                if change := REGISTRY.call(plugin.hooks, hook, name=name, options=options, **asked):
                    yield change


def wrappers_in(stored: JsonObject) -> list[tuple[object, JsonObject]]:
    """List the wrappers of stored settings, each with its options."""
    wrappers = stored.get("wrappers", [])
    if not isinstance(wrappers, list):
        wrappers = [wrappers]
    return [(one[0], one[1]) if isinstance(one, list) else (one, {}) for one in wrappers]
