"""What a run learns from its batches, and what must stay the same throughout the run."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from envcore.errors import DataError
from envcore.evaluation.abilities import HasFewStarts, LoadsOwnCode, NamesEngine, RunsInWorkers
from envcore.evaluation.own_code import code_digests
from envcore.options import require_int
from envcore.toolkit.aliases import Batch, JsonObject


class Backend(NamedTuple):
    """What a run's episodes were played on. Any part may be unknown.

    Attributes:
        engine: The name of its physics.
        worker_versions: Those of the Python and the packages in its workers.
        worker_code: A digest of each file that its workers run, apart from installed ones.
        num_starts: How many different starts the env has, if it has few.
        success_rule: `"any"` or `"last"`, once an episode has reported success.
        independent_starts: Whether the env's metadata says that a seed's start on this task has
            nothing to do with its start on the plugin's others.
    """

    engine: str | None = None
    worker_versions: Mapping[str, str] = {}
    worker_code: Mapping[str, str] = {}
    num_starts: int | None = None
    success_rule: str | None = None
    independent_starts: bool = False

    @classmethod
    def of(cls, envs: Batch) -> Self:
        """Ask a batch."""
        inner = envs.unwrapped
        return cls(
            inner.engine_name if isinstance(inner, NamesEngine) else None,
            dict(inner.worker_versions) if isinstance(inner, RunsInWorkers) else {},
            code_digests(inner.worker_files) if isinstance(inner, LoadsOwnCode) else {},
            _num_starts(inner),
            independent_starts=inner.metadata.get("independent_starts") is True,
        )

    @classmethod
    def stored_in(cls, settings: JsonObject) -> Self:
        """Read it from a run folder's settings."""
        return cls(**{name: settings[name] for name in cls._fields if name in settings})

    def followed_by(self, later: "Backend") -> "Backend":
        """Return what a run is on, once a later batch has joined it. Refuse one that differs."""
        if self.engine and later.engine and self.engine != later.engine:
            raise DataError(
                f"This run has episodes from the engine {self.engine!r}, and would continue with "
                f"{later.engine!r}, which scores differently. Use the first engine, "
                "or use a new folder."
            )
        for name, then in self.worker_versions.items():
            if (now := later.worker_versions.get(name, then)) != then:
                raise DataError(
                    f"This run has episodes from workers with {name} {then}, and would continue "
                    f"with {now}. Give them {name} {then} again, or use a new folder."
                )
        for name, then in self.worker_code.items():
            if later.worker_code.get(name, then) != then:
                raise DataError(
                    f"This run has episodes from before {name}, which its env uses, was changed. "
                    "Restore that file, or use a new folder."
                )
        return Backend(
            self.engine or later.engine,
            self.worker_versions or later.worker_versions,
            {**self.worker_code, **later.worker_code},
            later.num_starts or self.num_starts,
            later.success_rule or self.success_rule,
            later.independent_starts or self.independent_starts,
        )


def _num_starts(envs: Batch) -> int | None:
    count = envs.num_starts if isinstance(envs, HasFewStarts) else None
    is_of_single_envs = isinstance(envs, SyncVectorEnv | AsyncVectorEnv)
    if is_of_single_envs and all(envs.call("has_wrapper_attr", "num_starts")):  # type: ignore[attr-defined]
        count = envs.get_attr("num_starts")[0]  # type: ignore[attr-defined]
    return None if count is None else require_int("The env's num_starts", count, minimum=1)
