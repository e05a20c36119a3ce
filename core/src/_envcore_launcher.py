"""Starts the `envcore` command. It lies beside the package, since importing that loads plugins."""

loads_plugins_itself = False  # `import envcore` reads this


def main() -> int:
    # Not at the top: a spawned worker imports this module too, and does need its plugins.
    global loads_plugins_itself
    loads_plugins_itself = True
    from envcore.cli.main import launch

    return launch()
