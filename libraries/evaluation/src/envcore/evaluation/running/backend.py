"""What a batch says that it runs on, which must stay the same throughout a run."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from envcore.errors import DataError
from envcore.evaluation.abilities import NamesEngine, RunsInWorkers
from envcore.toolkit.aliases import Batch, JsonObject


class Backend(NamedTuple):
    """A batch's engine, and the versions in its workers. Either may be unknown."""

    engine: str | None = None
    worker_versions: Mapping[str, str] = {}

    @classmethod
    def of(cls, envs: Batch) -> Self:
        """Ask a batch."""
        inner = envs.unwrapped
        return cls(
            inner.engine_name if isinstance(inner, NamesEngine) else None,
            dict(inner.worker_versions) if isinstance(inner, RunsInWorkers) else {},
        )

    @classmethod
    def stored_in(cls, settings: JsonObject) -> Self:
        """Read it from a run folder's settings."""
        return cls(settings.get("engine"), settings.get("worker_versions", {}))

    def followed_by(self, later: "Backend") -> "Backend":
        """Return what a run is on, once a later batch has joined it. Refuse one that differs."""
        if self.engine and later.engine and self.engine != later.engine:
            raise DataError(
                f"This run has episodes from the engine {self.engine!r}, and would go on with "
                f"{later.engine!r}, which scores otherwise. Run it where the first is the default, "
                "or begin anew."
            )
        for name, then in self.worker_versions.items():
            if (now := later.worker_versions.get(name, then)) != then:
                raise DataError(
                    f"This run has episodes from workers with {name} {then}, and would go on with "
                    f"{now}. Give them {name} {then} again, or begin anew."
                )
        return Backend(self.engine or later.engine, self.worker_versions or later.worker_versions)
