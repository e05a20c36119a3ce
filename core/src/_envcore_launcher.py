"""Starts the `envcore` command.

It is outside the package because importing the package loads the plugins, and the command must
first try each in another process.
"""

loads_plugins_itself = False  # `import envcore` reads this


def main() -> int:
    """Run the command, and return its exit code."""
    # Not at the top: a spawned worker imports this module too, and does need its plugins.
    global loads_plugins_itself
    loads_plugins_itself = True
    from envcore.cli.main import launch

    return launch()
