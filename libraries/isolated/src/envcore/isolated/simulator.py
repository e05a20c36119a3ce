"""What a plugin says of a simulator that needs a Python environment of its own."""

import dataclasses
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from envcore import Finding
from envcore.batching import (
    batch_options,
    checked_episodes,
    memory_limit,
    require_memory,
    usable_cores,
)
from envcore.errors import BatchTooLargeError, SetupError
from envcore.hookspecs import AnyEnv
from envcore.isolated.environments import Environment, existing_interpreter
from envcore.isolated.envs import batch_of, single_env_of
from envcore.isolated.options import WorkerOptions
from envcore.isolated.remote import RemoteEnvs
from envcore.isolated.workers import Launch
from envcore.options import parse_options, require_int
from envcore.toolkit.aliases import OptionMap

_OURS = [field.name for field in dataclasses.fields(WorkerOptions)]


@dataclass(frozen=True)
class Simulator:
    """A simulator, and the Python environment that it runs in.

    Args:
        name: For messages, and for the environment's folder.
        maker: A file with a function `make(**options)`, which returns a Gymnasium env. Only workers
            import it, and it may import the files beside it, relatively. If it has the parameter
            `env_index`, that is the env's place in its batch.
        requires: What is installed for it, as pip takes it. NumPy and Gymnasium are added.
        python: With `requires`, the Python that they are installed for: a version or a path, and by
            default this one. Without, the Python of an environment that has the simulator already.
        without: Packages that those require but never import, and that are left out.
        reset_options: The names that `reset` takes as options; by default any.
        megabytes: How much memory one env takes, so that a vector env that cannot fit is refused.
        uses_global_generators: Whether an env may draw from those of `random` and NumPy. Each env
            of a worker then gets a copy of them.
        reuses_workers: Whether a worker that has closed its envs may make a run's next ones. Set it
            only if an env leaves nothing behind that changes a later one.
        overrides: Requirements that replace what the other packages ask for, such as a later
            version than one of them pins.
        worker_megabytes: How much memory a worker takes, whatever its number of envs. By default
            a vector env starts no more workers than fit in half of the machine's memory.
    """

    name: str
    maker: Path
    requires: Sequence[str] | None = None
    python: str | None = None
    without: Sequence[str] = ()
    reset_options: Collection[str] | None = None
    megabytes: int = 1
    uses_global_generators: bool = True
    reuses_workers: bool = False
    overrides: Sequence[str] = ()
    worker_megabytes: int = 0

    def interpreter(self) -> Path:
        """Return the environment's Python. The environment is built first, if need be.

        Raises:
            SetupError: The requirements cannot be met, or this is Windows.
            OptionError: A requirement or the Python is unusable.
        """
        if os.name != "posix":
            raise SetupError(
                f"{self.name} runs in another Python, which envcore cannot do on Windows. Use WSL."
            )
        if self.requires is None:
            return existing_interpreter(self.python)
        return self._environment().interpreter()

    def _environment(self) -> Environment:
        return Environment(
            self.name, self.requires or (), self.without, self.python, self.overrides
        )

    def make(
        self,
        num_envs: int | None,
        options: OptionMap,
        variables: Callable[[Path], Mapping[str, str]] = lambda python: {},
        default_limit: int | None = None,
    ) -> AnyEnv:
        """Answer the hook `make_env`.

        Args:
            num_envs: As the hook was given it.
            options: The fields of `WorkerOptions`, a vector env's options, and the maker's. It gets
                `render_mode` too, if that is set.
            variables: From the environment's Python to further variables for its workers.
            default_limit: The time limit where the user gives none, if the options imply another
                than the id's.

        Raises:
            OptionError: An option is unknown or unusable, or the maker raises.
            SetupError: The environment cannot be built, or lacks a package.
        """
        own = parse_options(
            WorkerOptions, {k: options[k] for k in _OURS if k in options}, self.name
        )
        episodes = {} if num_envs is None else batch_options(options)
        checked_episodes(**episodes)
        count = 1 if num_envs is None else require_int("num_envs", num_envs, minimum=1)
        require_memory(count, self.megabytes * 2**20)
        own = dataclasses.replace(own, num_workers=self._worker_count(own.num_workers, count))
        theirs = {key: options[key] for key in options if key not in (*_OURS, *episodes)}
        theirs |= {"render_mode": own.render_mode} if own.render_mode else {}
        python = self.interpreter()
        is_ours = self.requires is not None
        launch = Launch(self.name, python, is_ours, variables(python), self.reuses_workers)
        recipe = {
            "maker": str(self.maker),
            "options": theirs,
            "keeps_generators": self.uses_global_generators,
        }
        known = WorkerOptions.names_for(num_envs)
        remote = RemoteEnvs(launch, recipe, count, own, known, self.reset_options)
        if num_envs is None:
            return single_env_of(remote, default_limit)
        return batch_of(remote, episodes, default_limit)

    def _worker_count(self, wanted: int | None, envs: int) -> int | None:
        """Lower the default to what leaves a policy half of the memory. Refuse what cannot fit."""
        each, limit = self.worker_megabytes * 2**20, memory_limit()
        if min(wanted or 1, envs) * each > limit:
            raise BatchTooLargeError(
                f"Each worker of {self.name} needs about {self.worker_megabytes:,} MB, and this "
                f"machine has {limit / 2**20:,.0f} MB. Set num_workers to {limit // each:.0f} or "
                "fewer, or use a machine with more memory."
            )
        if wanted is None and min(usable_cores(), envs) * each > limit / 2:
            return max(int(limit / 2 / each), 1)
        return wanted

    def findings(self) -> Iterator[Finding]:
        """Answer the hook `diagnose`: say whether the environment is built. It builds nothing."""
        environment = self._environment()
        if environment.is_built:
            yield Finding("ok", f"its environment is in {environment.folder}")
        else:
            wanted = ", ".join(self.requires or ())
            yield Finding(
                "ok", f"{wanted} will be installed at first use, or by envcore prepare ID"
            )
