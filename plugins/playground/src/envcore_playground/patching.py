"""The former import path of `envcore.toolkit.patching`."""

from envcore.toolkit.patching import LOCK as LOCK
from envcore.toolkit.patching import patched as patched
from envcore.toolkit.patching import patched_for_this_thread as patched_for_this_thread
