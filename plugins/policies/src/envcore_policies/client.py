"""A server that speaks openpi's WebSocket protocol, as a policy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray
from websockets.exceptions import InvalidURI
from websockets.uri import parse_uri

from envcore import OptionError, PolicyError
from envcore.errors import NoChunksError, suggest
from envcore.evaluation.abilities import split_info
from envcore.options import reject_unknown, require_bool, require_int, require_number
from envcore.toolkit.aliases import (
    Action,
    Batch,
    Info,
    NumpyArray,
    Observation,
    OptionMap,
    Unchecked,
)
from envcore.toolkit.redaction import without_secrets
from envcore.toolkit.trees import Tree, leaves, map_leaves, to_numpy
from envcore_policies import wire
from envcore_policies.connection import Connection, Limits
from envcore_policies.pictures import PictureLayout, is_picture

_OF_CONNECTION = ("timeout", "connect_timeout", "reconnects", "key_variable", "stateless")
_OPTIONS = ("keys", "prompt", "picture_size", "channels_first", "version", *_OF_CONNECTION)
_MAY_REMEMBER = (
    "The server may remember earlier observations, and its protocol cannot tell parallel episodes "
    "apart. If it keeps nothing between messages, add --policy-option stateless=true."
)
_LONGEST_WAIT, _MOST_RECONNECTS = 86_400, 100


class ServerPolicy:
    """The factory of a server's policy. All the batches of a run share one connection."""

    packages = ("websockets", "msgpack")
    files = ()  # its weights cannot be seen
    neutral_options = _OF_CONNECTION

    def __init__(self, address: str) -> None:
        if "@" in urlsplit(address).netloc:  # the protocol has no such login
            raise OptionError(
                f"Give a server's key in {wire.KEY_VARIABLE}, and not in its address."
            )
        try:
            parse_uri(address)
        except (InvalidURI, ValueError) as error:
            cause = without_secrets(str(error))
            raise OptionError(f"A server's address is like ws://127.0.0.1:8000: {cause}") from None
        self._address = address
        self._connection: Connection | None = None

    def __call__(
        self,
        envs: Batch,
        action_steps: int = 1,
        keys: Unchecked = None,
        prompt: Unchecked = None,
        picture_size: Unchecked = None,
        channels_first: bool = False,
        version: Unchecked = None,
        **others: Unchecked,
    ) -> "_RemotePolicy":
        reject_unknown(others, _OPTIONS, "a policy server")
        if not isinstance(version, str | int | None):
            raise OptionError(f"Give version as text, and not as {version!r}: 1.10 is not 1.1.")
        if not isinstance(prompt, str | None):
            raise OptionError(f"prompt must be text, not {prompt!r}. Put it in quotes.")
        names = _names(keys, [key for key, _ in wire.named_parts(envs.single_observation_space)])
        if envs.single_action_space.shape is None:
            raise PolicyError(
                f"A server gives arrays, but this env takes {envs.single_action_space}."
            )
        layout = PictureLayout(picture_size, channels_first)
        connection, may_remember = self._connect(**others)
        if may_remember and envs.num_envs > 1:
            raise OptionError(f"{_MAY_REMEMBER} Otherwise give it one env.")
        return _RemotePolicy(connection, envs, _Messages(names, prompt, layout), action_steps)

    def why_one_at_a_time(self, options: OptionMap) -> str | None:
        """Say why episodes must not overlap, unless the user or the server vouches for it."""
        if options.get("stateless") is True:
            return None
        try:
            reject_unknown(options, _OPTIONS, "a policy server")
            given = {name: options[name] for name in _OF_CONNECTION if name in options}
            return _MAY_REMEMBER if self._connect(**given)[1] else None
        except OptionError as error:
            raise PolicyError(str(error)) from error

    def _connect(
        self,
        timeout: float = 300,
        connect_timeout: float = 10,
        reconnects: int = 3,
        key_variable: str | None = None,
        stateless: bool | None = None,
    ) -> tuple[Connection, bool]:
        """Return an open connection, and whether the server may remember."""
        limits = Limits(
            require_number("timeout", timeout, 1e-3, _LONGEST_WAIT),
            require_number("connect_timeout", connect_timeout, 1e-3, _LONGEST_WAIT),
            require_int("reconnects", reconnects, 0, _MOST_RECONNECTS),
            wire.key_from(key_variable),
        )
        if stateless is not None:
            require_bool("stateless", stateless)
        if self._connection is None or self._connection.limits != limits:
            self.close()
            self._connection = Connection(self._address, limits)
        self._connection.open()
        if stateless is None:
            stateless = self._connection.greeting.get("stateless") is True
        return self._connection, not stateless

    def close(self) -> None:
        """Close the connection."""
        if self._connection is not None:
            self._connection.close()


def _names(given: Unchecked, ours: list[str]) -> Tree:
    """Lay out a message: dicts with the server's names, whose leaves are keys of ours."""
    if given is None:
        return {wire.usual_name(key): key for key in ours}
    if not (isinstance(given, Mapping) and given and all(isinstance(one, str) for one in given)):
        raise OptionError(
            'keys maps the server\'s names to ours, such as {"observation/image": "pixels"}, '
            f"and is not {given!r}."
        )
    return {name: _part(wanted, ours) for name, wanted in given.items()}


def _part(wanted: Unchecked, ours: list[str]) -> Tree:
    """Find what one name stands for: an array of ours, a Dict of ours, or a dict to build."""
    if isinstance(wanted, Mapping):
        return _names(wanted, ours)
    for key in (str(wanted), str(wanted).replace(".", "/")):
        if key in ours:
            return key
        inner = [one.removeprefix(f"{key}/") for one in ours if one.startswith(f"{key}/")]
        if heads := dict.fromkeys(one.partition("/")[0] for one in inner):
            return {head: _part(f"{key}/{head}", ours) for head in heads}
    if isinstance(wanted, str) and wanted.startswith(wire.INFO):
        return wanted
    raise OptionError(
        f"keys names {wanted!r}, which this env does not observe. {suggest(wanted, ours)}"
    )


@dataclass(frozen=True)
class _Messages:
    """Builds the message about one env. With no `prompt`, that is the env's own, if it has one."""

    names: Tree
    prompt: str | None
    layout: PictureLayout

    @property
    def info_keys(self) -> set[str]:
        named = {key.split("/")[1] for key in leaves(self.names) if key.startswith(wire.INFO)}
        return named | ({"prompt"} if self.prompt is None else set())

    def about(self, env: int, parts: Mapping[str, NumpyArray], info: Info) -> dict[str, Any]:
        message: dict[str, Any] = map_leaves(
            lambda key: parts[key][env] if key in parts else _entry(info, key), self.names
        )
        if self.layout != PictureLayout():
            if not any(map(is_picture, leaves(message))):
                raise PolicyError(
                    "picture_size and channels_first need a picture of bytes, of the shape "
                    "(height, width, 3), and the message has none. Check obs_type and keys."
                )
            message = map_leaves(self.layout, message)
        if self.prompt is not None:
            message["prompt"] = self.prompt
        elif "prompt" in info:
            message.setdefault("prompt", wire.text_of(info["prompt"]))
        return message


def _entry(info: Info, key: str) -> Any:
    found: Any = info
    for name in key.split("/")[1:]:
        if not (isinstance(found, Mapping) and name in found):
            raise PolicyError(f"keys names {key!r}, but this episode's info has no such entry.")
        found = found[name]
    return found


class _RemotePolicy:
    """Asks about each running episode in turn, since a message holds one env's observation."""

    def __init__(
        self,
        connection: Connection,
        envs: Batch,
        messages: _Messages,
        action_steps: int,
    ) -> None:
        self._connection, self._messages, self.info_keys = connection, messages, messages.info_keys
        self._steps, self._shape = action_steps, envs.single_action_space.shape or ()
        idle = np.array(envs.action_space.sample(), float)  # for envs between episodes
        self._idle = np.repeat(idle[:, None], action_steps, axis=1)
        self._seeds: dict[int, int | None] = dict.fromkeys(range(envs.num_envs))

    def reset(self, envs: NDArray[np.int64], seeds: list[int]) -> None:
        """Note which episodes begin."""
        running = {env: seed for env, seed in self._seeds.items() if seed is not None}
        self._seeds = {**running, **dict(zip(envs.tolist(), seeds, strict=True))}

    def retire(self, envs: NDArray[np.int64]) -> None:
        """Stop asking about these envs."""
        for env in envs.tolist():
            self._seeds.pop(env, None)

    def __call__(self, obs: Observation, info: Info | None = None) -> Action:
        parts = {key: to_numpy(part) for key, part in wire.named_parts(obs)}
        actions, infos = self._idle.copy(), split_info(info or {}, len(self._idle))
        for env, seed in sorted(self._seeds.items()):
            try:
                message = wire.pack(self._messages.about(env, parts, infos[env]))
                actions[env] = self._chunk(self._connection.ask(message))
            except PolicyError as error:
                raise PolicyError(f"At seed {seed}: {error}") from None
        return actions

    def _chunk(self, answer: Mapping[str, Any]) -> NumpyArray:
        """Check an answer, and take its first actions."""
        if "actions" not in answer:
            raise PolicyError(
                f"The server's answer has no actions, but {list(answer)!r:.200}. "
                "It must speak openpi's protocol."
            )
        try:
            actions = np.asarray(answer["actions"])
        except ValueError:  # ragged lists
            actions = np.array(None)
        if actions.dtype.kind not in "biuf":
            raise PolicyError("The server's actions are not an array of numbers.")
        chunk = actions[None] if actions.shape == self._shape else actions
        if chunk.shape[1:] != self._shape or not chunk.ndim:
            wanted = ", ".join(map(str, ("horizon", *self._shape)))
            raise PolicyError(
                f"The server's actions have the shape {actions.shape}, not ({wanted})."
            )
        if len(chunk) < self._steps:
            raise NoChunksError(
                f"The server gave {len(chunk)} action(s), but {self._steps} are needed. Lower "
                "--action-steps or --latency-steps."
            )
        return chunk[: self._steps]
