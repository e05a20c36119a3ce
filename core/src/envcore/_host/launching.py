"""Tells whether the `envcore` command is what imports the package."""

import sys


def command_is_starting() -> bool:
    """Return whether the `envcore` command is importing the package.

    If so, the import must not load the plugins: the command first tries each in another process.
    """
    if getattr(sys.modules.get("_envcore_launcher"), "loads_plugins_itself", False):
        return True
    # While Python looks for the module of `-m`, that flag stands in place of the script's name.
    arguments = getattr(sys, "argv", [])
    return arguments[:1] == ["-m"] and sys.orig_argv[-len(arguments)] in ("envcore", "-menvcore")
