"""The options that every isolated env takes."""

from dataclasses import dataclass

from envcore.batching import BATCH_OPTIONS
from envcore.options import defaults_of, require_choice, require_int, require_number

_MOST_WORKERS = 256
_LONGEST_WAIT = 1e6  # seconds


@dataclass(frozen=True)
class WorkerOptions:
    """The options that every isolated env takes.

    Args:
        num_workers: How many processes share the envs, up to 256; by default one for each
            CPU. Results do not depend on it.
        timeout: The seconds that one env may take for a step or a reset.
        render_mode: `None` or `"rgb_array"`.

    Raises:
        OptionError: A value is unusable.
    """

    num_workers: int | None = None
    timeout: float = 120
    render_mode: str | None = None

    def __post_init__(self) -> None:
        if self.num_workers is not None:
            require_int("num_workers", self.num_workers, 1, _MOST_WORKERS)
        require_number("timeout", self.timeout, 1e-3, _LONGEST_WAIT)
        require_choice("render_mode", self.render_mode, (None, "rgb_array"))

    @classmethod
    def names_for(cls, num_envs: int | None) -> list[str]:
        """List the options that `Simulator.make` takes for itself: these, and a vector env's.

        Args:
            num_envs: As the hook `make_env` was given it.
        """
        return [*defaults_of(cls), *(() if num_envs is None else BATCH_OPTIONS)]
