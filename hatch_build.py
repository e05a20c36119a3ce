"""Writes envcore's extras, so that they resolve without a package index."""

import os
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class ExtrasHook(MetadataHookInterface):
    """Points each plugin's extra at its folder, or pins it when wheels are built to travel."""

    def update(self, metadata: dict[str, Any]) -> None:
        extras = dict(self.config["extras"])
        for plugin in self.config["plugins"]:
            extra = plugin.replace("_", "-")
            folder = Path(self.root, "plugins", plugin).resolve()
            if os.environ.get("ENVCORE_PIN_EXTRAS") or not folder.is_dir():
                extras[extra] = [f"envcore-{extra}=={metadata['version']}"]
            else:
                extras[extra] = [f"envcore-{extra} @ {folder.as_uri()}"]
        extras["all"] = sorted({need for needs in extras.values() for need in needs})
        metadata["optional-dependencies"] = extras
