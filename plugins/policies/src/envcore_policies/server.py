"""Serves a policy over openpi's WebSocket protocol. It keeps nothing between messages."""

import contextlib
import functools
import hmac
import inspect
import sys
import threading
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve

from envcore import OptionError, PolicyError
from envcore.evaluation.abilities import takes_info
from envcore.toolkit.aliases import (
    AnySpace,
    Batch,
    NumpyArray,
    Observation,
    OptionDict,
    OptionMap,
    PolicyFactory,
)
from envcore.toolkit.definitions import explain
from envcore.toolkit.hosting import merged_infos
from envcore.toolkit.trees import to_numpy
from envcore_policies import wire

_MOST_PROMPTS = 8  # whose policies are kept
_NO_HISTORY = "The protocol has no reset and no env index, so a served policy can keep no history"


class ServedPolicy:
    """A policy for a batch of one. A factory that takes a `prompt` makes one for each message's.

    A policy that takes `info` finds the message's prompt there.

    Attributes:
        is_stateless: Whether it is known to keep nothing. A plain function may, in its closure.
    """

    def __init__(
        self, factory: PolicyFactory, envs: Batch, options: OptionMap, action_steps: int | None
    ) -> None:
        self._usual = _stateless_policy(factory, envs, options, action_steps)
        self._takes_prompt = "prompt" in inspect.signature(factory).parameters
        declared = (getattr(one, "needs_history", None) for one in (factory, self._usual))
        self.is_stateless = any(one is False for one in declared)

        @functools.lru_cache(maxsize=_MOST_PROMPTS)
        def told(prompt: str) -> Callable[[Observation], Any]:
            return _stateless_policy(factory, envs, {**options, "prompt": prompt}, action_steps)

        self._told = told

    def __call__(self, obs: Observation, prompt: str | None) -> Any:
        policy = self._told(prompt) if prompt is not None and self._takes_prompt else self._usual
        act: Callable[..., Any] = getattr(policy, "whole_chunk", None) or policy
        if not takes_info(act):
            return act(obs)
        return act(obs, info=merged_infos([{} if prompt is None else {"prompt": prompt}]))


def _stateless_policy(
    factory: PolicyFactory, envs: Batch, options: OptionMap, action_steps: int | None
) -> Callable[[Observation], Any]:
    """Make a policy for a batch of one, and refuse it if it needs to remember an episode."""
    parameters = inspect.signature(factory).parameters
    history = options.get("obs_steps", getattr(parameters.get("obs_steps"), "default", 1))
    if history != 1:
        raise PolicyError(f"{_NO_HISTORY}, but this one's obs_steps is not 1. Use envcore run.")
    steps: OptionDict = (
        {"task": envs.spec and envs.spec.id} if "task" in list(parameters)[1:] else {}
    )
    if chunk := parameters.get("action_steps"):
        steps["action_steps"] = action_steps or (
            1 if chunk.default is chunk.empty else chunk.default
        )
    try:
        policy: Callable[[Observation], Any] = factory(envs, **{**steps, **options})
    except Exception as error:
        raise PolicyError(f"The policy's factory failed: {explain(error)}") from error
    if getattr(policy, "needs_history", hasattr(policy, "reset")):
        raise PolicyError(
            f"{_NO_HISTORY}, but this one does, or has a reset method. Use envcore run, or if it "
            "remembers nothing, give it the attribute needs_history = False."
        )
    return policy


class Service:
    """Answers clients for one policy, one message at a time."""

    def __init__(self, policy: ServedPolicy, envs: Batch, key: str | None) -> None:
        self._policy, self._key, self._lock = policy, key, threading.Lock()
        self._connections: set[ServerConnection] = set()
        vouching = {"stateless": True} if policy.is_stateless else {}
        self._metadata = wire.pack({"env_id": envs.spec and envs.spec.id, **vouching})
        self._space, self._action_shape = (
            envs.single_observation_space,
            envs.single_action_space.shape,
        )
        if self._action_shape is None:
            raise OptionError(
                f"A server gives arrays, but this env takes {envs.single_action_space}."
            )

    def run(self, host: str, port: int) -> None:
        """Listen until interrupted."""
        try:
            server = serve(
                self._talk,
                host,
                port,
                process_request=self._admit,
                origins=[None],  # no web page may use a policy on the loopback
                compression=None,
                max_size=wire.LARGEST_MESSAGE,
                ping_interval=None,
                close_timeout=1,
            )
        except OSError as error:
            raise OptionError(
                f"Cannot listen on {host}:{port}: {error}. Choose another."
            ) from error
        with server:
            print(f"Serving on ws://{host}:{server.socket.getsockname()[1]}", flush=True)
            try:
                server.serve_forever()
            finally:
                for connection in list(self._connections):
                    connection.close(CloseCode.GOING_AWAY)

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        if request.path == "/healthz":
            return connection.respond(HTTPStatus.OK, "OK\n")
        given = "".join(request.headers.get_all("Authorization")).encode(errors="replace")
        if self._key and not hmac.compare_digest(given, f"Api-Key {self._key}".encode()):
            return connection.respond(HTTPStatus.UNAUTHORIZED, "The API key is missing or wrong.\n")
        return None

    def _talk(self, connection: ServerConnection) -> None:
        self._connections.add(connection)
        try:
            with contextlib.suppress(ConnectionClosed):
                connection.send(self._metadata)
                for message in connection:
                    try:
                        answer = self._answer(message)
                    except Exception as error:  # the client is told, and others go on
                        print(f"error: {(text := explain(error))}", file=sys.stderr, flush=True)
                        connection.send(text)
                        connection.close(CloseCode.INTERNAL_ERROR)
                        return
                    connection.send(answer)
        finally:
            self._connections.discard(connection)

    def _answer(self, message: str | bytes) -> bytes:
        if isinstance(message, str):
            raise PolicyError("An observation is a binary message of msgpack, and not text.")
        parts = dict(wire.named_parts(wire.unpack(message)))
        obs, prompt = _batch_of_one(self._space, parts), wire.text_of(parts.get("prompt"))
        with self._lock:
            began = time.perf_counter()
            actions = to_numpy(self._policy(obs, prompt))[0]
            took = time.perf_counter() - began
        chunk = actions[None] if actions.shape == self._action_shape else actions
        if chunk.shape[1:] != self._action_shape:
            raise PolicyError(
                f"The policy gave the shape {actions.shape}, not {self._action_shape}."
            )
        return wire.pack({"actions": chunk, "server_timing": {"infer_ms": 1000 * took}})


def _batch_of_one(space: AnySpace, message: Mapping[str, Any], prefix: str = "") -> Observation:
    """Rebuild an observation from a message, with a first axis of one env."""
    if isinstance(space, Mapping):
        return {key: _batch_of_one(one, message, f"{prefix}{key}/") for key, one in space.items()}
    name = wire.usual_name(prefix.removesuffix("/") or wire.FLAT_KEY)
    if name not in message:
        raise PolicyError(f"The observation has no {name}, but {list(message)!r:.200}.")
    part: NumpyArray = np.asarray(message[name])
    if part.shape != space.shape or not np.can_cast(part.dtype, np.dtype(space.dtype), "same_kind"):
        raise PolicyError(
            f"{name} must be {space.dtype} of shape {space.shape}, not {part.dtype} of shape "
            f"{part.shape}."
        )
    return part.astype(space.dtype)[None]
