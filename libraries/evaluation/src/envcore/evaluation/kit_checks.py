"""What the compatibility kit checks of a plugin that has the hook `load_policy`."""

import contextlib
import tempfile
from pathlib import Path

import envcore
from envcore.testing import Check, Subject, expect
from envcore.toolkit.hosting import REGISTRY

_NOBODYS = ("file.not-a-policy", "absent.not-a-policy", "folder", "not-a-scheme://127.0.0.1/policy")


def _loads_policies(subject: Subject) -> bool:
    plugin = REGISTRY.plugin(subject.name)
    return plugin is not None and any(name.startswith("load_policy") for name in vars(plugin.hooks))


def _load_policy(subject: Subject) -> None:
    """Ask about sources that are nobody's, and score the plugin's own sample if it gives one."""
    plugin = REGISTRY.plugin(subject.name)
    assert plugin is not None
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path(_NOBODYS[0]).write_text("text")
        Path("folder").mkdir()
        for source in _NOBODYS:
            claimed = REGISTRY.call(plugin.hooks, "load_policy", source=source)
            expect(claimed is None, f"load_policy claims {source!r}.")
    with subject.setup() as setup:
        if setup.env_id and "policy" in setup.options:
            options = dict(setup.options)
            source = options.pop("policy")
            alone, together = (
                envcore.evaluate(
                    setup.env_id, source, episodes=2, num_envs=size, policy_options=options
                ).episodes
                for size in (1, 2)
            )
            gap = max(abs(a["return"] - b["return"]) for a, b in zip(alone, together, strict=True))
            size = max(abs(row["return"]) for row in alone)
            expect(gap <= setup.tolerance * (1 + size), f"A batch changes a return by {gap:g}.")


_REMEDY = (
    "Return None for a source of another kind. Give each env its own row of actions, and seed any "
    "sampling by episode."
)
CHECKS = {"plugin": [Check("load_policy", _load_policy, _REMEDY, applies=_loads_policies)]}
