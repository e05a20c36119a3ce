"""Writes envcore's extras, so that they resolve without a package index."""

import os
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface

_IN_EVERY_EXTRA = ("evaluation", "mujoco")  # libraries


class ExtrasHook(MetadataHookInterface):
    """Points each plugin's extra at its folder, or pins it when wheels are built to travel."""

    def update(self, metadata: dict[str, Any]) -> None:
        def located(name: str, *place: str) -> str:
            folder = Path(self.root, *place).resolve()
            if os.environ.get("ENVCORE_PIN_EXTRAS") or not folder.is_dir():
                return f"{name}=={metadata['version']}"
            return f"{name} @ {folder.as_uri()}"

        def requirement(plugin: str, own_extra: str = "") -> str:
            name = f"envcore-{plugin.replace('_', '-')}"
            if own_extra:
                name += f"[{own_extra}]"
            return located(name, "plugins", plugin)

        extras = {"evaluation": [], **self.config["extras"]}
        for plugin in self.config["plugins"]:
            extras[plugin.replace("_", "-")] = [requirement(plugin)]
        extras["pusht"] = [requirement("pusht", "full")]
        extras["pusht-slim"] = [requirement("pusht")]
        extras["lerobot"] = [
            requirement("pusht"),
            located("lerobot_env_envcore", "integrations", "lerobot"),
        ]
        # A plugin's own metadata names its libraries, but cannot say where they are.
        for name, needs in extras.items():
            own = [library for library, users in self.config["libraries"].items() if name in users]
            extras[name] = [
                *needs,
                *(self.config["extras"]["video"] if name in self.config["filmed"] else ()),
                *(located(f"envcore-{one}", "libraries", one) for one in (*_IN_EVERY_EXTRA, *own)),
            ]
        usual = [needs for name, needs in extras.items() if name not in ("pusht-slim", "lerobot")]
        extras["all"] = sorted({need for needs in usual for need in needs})
        metadata["optional-dependencies"] = extras
