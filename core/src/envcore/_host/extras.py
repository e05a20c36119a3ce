"""What envcore's extras bring, so that an error can name the one to install."""

from envcore.errors import SetupError

EXTRAS = (  # the plugins
    *("pusht", "brax", "playground", "metaworld", "aloha", "libero"),
    *("carla", "baselines_norm", "policies", "isolated"),
)
EVALUATION_COMMANDS = ("run", "compare")
EVALUATION_HOOKS = ("load_policy", "describe_sources", "describe_change", "plan_seed_trial")


def install_hint(extra: str) -> str:
    """Write the sentence that tells how to install an extra.

    Args:
        extra: Its name.
    """
    return f'Install envcore[{extra}]: in a clone of envcore, run pip install ".[{extra}]".'


def needs_evaluation(what: str) -> SetupError:
    """Make the error for a command or a function that the bare core lacks."""
    return SetupError(f"{what} is not in the bare core. {install_hint('evaluation')}")
