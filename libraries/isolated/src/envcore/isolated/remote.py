"""Some envs, spread over workers. A single env and a batch are both shells round this."""

import contextlib
import os
import threading
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from envcore.batching import usable_cores
from envcore.errors import OptionError, ResetNeededError, SetupError, SimulatorError
from envcore.isolated.options import WorkerOptions
from envcore.isolated.worker.refusals import NoOpenGLError, UnsupportedError
from envcore.isolated.worker.spaces import space_from
from envcore.isolated.worker.wire import UnsendableError
from envcore.isolated.workers import Launch, Worker
from envcore.options import reject_unknown
from envcore.toolkit.aliases import OptionMap
from envcore.toolkit.redaction import hiding_secrets
from envcore.toolkit.spares import keep_spare, take_spare

_LEAST_START_SECONDS = 15  # importing a simulator takes far longer than a step
_MOST_CLOSING_SECONDS = 5
_REFUSALS: dict[str, type[Exception]] = {
    UnsupportedError.__name__: OptionError,
    NoOpenGLError.__name__: SetupError,
}


class RemoteEnvs:
    """Env i lives in worker i modulo their number.

    Attributes:
        observation_space: That of one env.
        action_space: That of one env.
        metadata: That of one env.
        num_starts: How many starts an env has, if it says so.
        versions: Of the workers' Python and of its packages.
        files: The source files that a worker has loaded, apart from installed ones.
        is_whole: False from a failure until `revive`.
    """

    def __init__(
        self,
        launch: Launch,
        recipe: OptionMap,
        count: int,
        options: WorkerOptions,
        also_known: Collection[str],
        reset_options: Collection[str] | None,
    ) -> None:
        self.count, self.options, self.name = count, options, launch.name
        self._launch, self._recipe, self._also_known = launch, recipe, also_known
        self._kind = repr((launch, recipe["maker"]))
        self._reset_options, self._owner = reset_options, os.getpid()
        self._workers: list[Worker | None] = [None] * min(
            options.num_workers or usable_cores(), count
        )
        self._lock, self._is_closed, self.is_whole = threading.RLock(), False, False
        try:
            self.revive()
        except BaseException:
            self.close()
            raise

    def require_reset_options(self, options: OptionMap) -> None:
        """Refuse an option of `reset` that the simulator is known not to take."""
        if self._reset_options is not None:
            reject_unknown(options, self._reset_options, "reset")

    def set_time_limit(self, steps: int | None) -> None:
        """Change the limit of envs whose maker takes a `time_limit`, also in later workers."""
        options = {**self._recipe["options"], "time_limit": steps or -1}
        self._recipe = {**self._recipe, "options": options}
        self.run(dict.fromkeys(range(self.count), ("limit", steps)))

    def revive(self) -> None:
        """Start the workers that are missing, and have them make their envs."""
        with self._in_use():
            requests = {}
            for index in (index for index, one in enumerate(self._workers) if one is None):
                self._workers[index] = self._new_worker()
                share = list(range(index, self.count, len(self._workers)))
                requests[index] = ("make", {**self._recipe, "indexes": share})
            patience = max(self.options.timeout, _LEAST_START_SECONDS)
            for outcome, details in self._exchange(requests, patience).values():
                if outcome != "done":
                    self._drop(requests)
                    with hiding_secrets(self._recipe["options"]):  # Gymnasium quotes them
                        raise self._refusal(*details)
                self._describe(**details)
            self.is_whole = True

    def _new_worker(self) -> Worker:
        spare: Worker | None = take_spare(self._kind)
        return spare if spare and spare.is_alive else Worker(self._launch)

    def _describe(
        self,
        spaces: Any,
        metadata: dict[str, Any],
        num_starts: Any,
        versions: dict[str, str],
        files: list[str],
    ) -> None:
        self.observation_space, self.action_space = map(space_from, spaces)
        self.metadata, self.num_starts, self.versions = metadata, num_starts, versions
        self.files = files

    def _refusal(self, kind: str, text: str, trace: str, known: list[str] | None) -> Exception:
        """Turn the error of a maker into ours."""
        if known is not None:
            reject_unknown(self._recipe["options"], [*known, *self._also_known], self.name)
        if kind in ("ImportError", "ModuleNotFoundError"):
            return SetupError(
                f"{self._launch.python} cannot import what {self.name} needs: {text}. Add it to "
                "that environment's requirements."
            )
        if kind in _REFUSALS:
            return _REFUSALS[kind](f"Cannot make {self.name}: {text}")
        return OptionError(f"Cannot make {self.name}: {kind}: {text}{trace}")

    def run(self, calls: Mapping[int, tuple[Any, ...]]) -> dict[int, Any]:
        """Have some envs each do a call, such as `("step", action, True)`, and return the results.

        Raises:
            SimulatorError: An env raised, or its worker died.
            WaitTimeoutError: A worker hung.
        """
        spread = len(self._workers)
        envs_of: dict[int, list[int]] = {}
        for env in calls:
            envs_of.setdefault(env % spread, []).append(env)
        requests = {
            worker: ("run", [[env // spread, *calls[env]] for env in envs])
            for worker, envs in envs_of.items()
        }
        with self._in_use():
            if not self.is_whole:
                raise ResetNeededError("A worker has failed. Call reset(), which starts a new one.")
            answers = self._exchange(requests, self.options.timeout)
        results: dict[int, Any] = {}
        for worker, (outcome, details) in answers.items():
            if outcome != "done":
                kind, text, trace, done = details
                env = envs_of[worker][done]
                if calls[env][0] in ("call", "assign") and kind == "AttributeError":
                    raise AttributeError(text)
                if kind in _REFUSALS:
                    raise _REFUSALS[kind](f"Cannot run {self.name}: {text}")
                raise SimulatorError(f"Env {env} of {self.name} raised {kind}: {text}{trace}")
            results.update(zip(envs_of[worker], details, strict=True))
        return results

    def _exchange(self, requests: Mapping[int, object], timeout: float) -> dict[int, Any]:
        """Send all requests, then wait. A worker whose answer is not collected is ended."""
        workers = {index: one for index in requests if (one := self._workers[index])}
        awaited, answers = set[int](), {}
        try:
            for index, worker in workers.items():
                awaited.add(index)
                try:
                    worker.send(requests[index], timeout)
                except UnsendableError as error:
                    awaited.remove(index)
                    raise OptionError(
                        f"{error} Give numbers, text, arrays, lists or dicts."
                    ) from None
            for index, worker in workers.items():
                answers[index] = worker.receive(timeout)
                awaited.remove(index)
        finally:
            self._drop(awaited)
        return answers

    def _drop(self, indexes: Collection[int]) -> None:
        for index in indexes:
            worker, self._workers[index], self.is_whole = self._workers[index], None, False
            if worker:
                worker.end()

    @contextlib.contextmanager
    def _in_use(self) -> Iterator[None]:
        if os.getpid() != self._owner:
            raise SetupError(
                "This env's workers belong to another process. Make it after the fork."
            )
        with self._lock:
            if self._is_closed:
                raise ResetNeededError("This env is closed: make a new one.")
            yield

    def close(self) -> None:
        """Let the envs close, briefly, and end the workers. It may be called twice."""
        if os.getpid() != self._owner:
            return
        with self._lock:
            self._is_closed, everyone = True, range(len(self._workers))
            try:
                with contextlib.suppress(SimulatorError, TimeoutError):
                    patience = min(self.options.timeout, _MOST_CLOSING_SECONDS)
                    self._exchange(dict.fromkeys(everyone, ("close", None)), patience)
                    self._hand_on_workers()
            finally:
                self._drop(everyone)

    def _hand_on_workers(self) -> None:
        for index, worker in enumerate(self._workers):
            if worker and self._launch.is_reused:
                self._workers[index] = None
                keep_spare(self._kind, worker, worker.end)

    def __reduce__(self) -> Any:
        raise OptionError(
            f"An env of {self.name} cannot be copied or pickled, since its state is in another "
            "process. Make a new one, and give it the same seed and actions."
        )
