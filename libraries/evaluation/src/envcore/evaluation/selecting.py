"""Turns ids, patterns and groups into the tasks of a suite."""

import fnmatch
import glob
from collections.abc import Iterable, Iterator

import gymnasium

from envcore import EnvInfo
from envcore.errors import OptionError, UnknownNameError, suggest, summarize
from envcore.toolkit.hosting import REGISTRY, find_spec, resolve_id

MOST_TASKS = 10_000


def is_selection(text: str) -> bool:
    """Tell whether some text is a pattern or a group, and not one id."""
    return glob.has_magic(text) or "/@" in text


def select_ids(given: str | Iterable[str]) -> list[str]:
    """List the ids that some ids, patterns and groups stand for, each once."""
    texts = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise OptionError(
            f'A suite takes ids or patterns, such as "metaworld/*", not {given!r:.80}.'
        )
    ids = list(dict.fromkeys(one for text in texts for one in _ids_of(text)))
    if len(ids) > MOST_TASKS:
        raise OptionError(f"A suite has up to {MOST_TASKS:,} tasks, not {len(ids):,}.")
    return ids


def groups_of(ids: Iterable[str]) -> dict[str, list[str]]:
    """List all members of each group that one of some ids is in, the largest of a plugin first.

    Where the ids are of several plugins, a group is named as `metaworld/@MT10`.
    """
    chosen, groups = set(ids), _declared_groups()
    found = [name for name in groups if chosen.intersection(groups[name])]
    found.sort(key=lambda name: (name.partition("/")[0], name[-1].isdigit(), -len(groups[name])))
    is_mixed = len({one.partition("/")[0] for one in chosen}) > 1
    return {name if is_mixed else name.partition("/@")[2]: groups[name] for name in found}


def _declared() -> Iterator[EnvInfo]:
    return (info for plugin in REGISTRY.working() for info in plugin.catalog.envs)


def _declared_groups() -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for info in _declared():
        for group in info.groups:
            groups.setdefault(f"{info.id.partition('/')[0]}/@{group}", []).append(info.id)
    return groups


def _ids_of(text: str) -> list[str]:
    if not is_selection(text):
        try:
            spec = find_spec(env_id := resolve_id(text))
        except (ImportError, gymnasium.error.Error) as error:
            raise UnknownNameError(f"Unknown env {text!r}: {summarize(error)}") from error
        return [env_id if ":" in env_id else spec.id]
    groups = _declared_groups()
    left_out = {one.id for one in _declared() if one.needs_options or one.scored_by}
    known = [one for one in gymnasium.registry if one not in left_out]
    if found := groups.get(text) or [one for one in known if fnmatch.fnmatchcase(one, text)]:
        return found
    namespace, slash, _ = text.partition("/")
    if (
        slash
        and not glob.has_magic(namespace)
        and not any(one.startswith(namespace) for one in known)
    ):
        resolve_id(f"{namespace}/Any-v0")  # which says how to get one of our plugins
    if "/@" in text:
        raise UnknownNameError(f"Unknown group {text!r}. {suggest(text, groups)}")
    raise UnknownNameError(f"No id matches {text!r}. To see the ids, run: envcore list")
