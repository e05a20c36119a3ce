"""For libraries: the installed plugins, their hooks, and Gymnasium's specs of ids."""

from envcore._host.discovery import Plugin
from envcore._host.extras import EXTRAS, install_hint
from envcore._host.ids import find_spec, plugin_info, resolve_id
from envcore._host.infos import merged_infos
from envcore._host.registry import REGISTRY
from envcore._host.wrappers import Wrapper, Wrappers, paired_wrappers
from envcore.api import wrap_all

__all__ = [
    "EXTRAS",
    "REGISTRY",
    "Plugin",
    "Wrapper",
    "Wrappers",
    "find_spec",
    "install_hint",
    "merged_infos",
    "paired_wrappers",
    "plugin_info",
    "resolve_id",
    "wrap_all",
]
