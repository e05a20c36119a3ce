"""Reads a user's list of wrappers, and applies one that is a class or a function."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import gymnasium
from gymnasium.vector import VectorEnv, VectorWrapper

from envcore._host.arguments import defaults_in_signature, refuse_text_for_flags
from envcore.errors import OptionError
from envcore.hookspecs import AnyEnv
from envcore.toolkit.aliases import OptionDict

Wrapper: TypeAlias = str | Callable[..., Any]
Wrappers: TypeAlias = Sequence[Wrapper | tuple[Wrapper, Mapping[str, Any]]]


def paired_wrappers(wrappers: Wrappers) -> list[tuple[Wrapper, OptionDict]]:
    """Turn a user's list of wrappers into pairs of a wrapper and its options.

    Args:
        wrappers: As `envcore.make` takes them.
    """
    pairs = []
    for item in [wrappers] if isinstance(wrappers, str) or callable(wrappers) else wrappers:
        match (item, {}) if isinstance(item, str) or callable(item) else item:
            case (wrapper, Mapping() as options) if isinstance(wrapper, str) or callable(wrapper):
                pairs.append((wrapper, dict(options)))
            case _:
                raise OptionError(
                    "A wrapper is a name, a class or a function, or a pair of one and its "
                    f"options, not {item!r}."
                )
    return pairs


def label_of(wrapper: object) -> str:
    """Name a wrapper, for a message."""
    return getattr(wrapper, "__qualname__", repr(wrapper))


class _Misfit(NamedTuple):
    """The kind of wrapper that does not fit an env: its base class, and how that refuses."""

    base: type
    gymnasiums_refusal: str
    remedy: str


_MISFIT_FOR_BATCH = _Misfit(
    gymnasium.Wrapper,
    "to be a `gymnasium.Env`",
    "wraps a single env, but is given a vector env. Use its form in gymnasium.wrappers.vector, or "
    "write one as a VectorWrapper.",
)
_MISFIT_FOR_SINGLE = _Misfit(
    VectorWrapper,
    "to be a `gymnasium.vector.VectorEnv`",
    "wraps a batch, but is given a single env. Use make_vec.",
)


def apply_wrapper(wrapper: Callable[..., Any], env: AnyEnv, options: OptionDict) -> Any:
    """Call a wrapper. If it is for batches and the env is single, or the reverse, say so."""
    misfit = _MISFIT_FOR_BATCH if isinstance(env, VectorEnv) else _MISFIT_FOR_SINGLE
    called = wrapper.func if isinstance(wrapper, functools.partial) else wrapper
    if isinstance(called, type) and issubclass(called, misfit.base):
        raise OptionError(f"{label_of(wrapper)} {misfit.remedy}")
    refuse_text_for_flags(options, defaults_in_signature(wrapper))
    try:
        return wrapper(env, **options)
    except (TypeError, AssertionError) as error:  # a function shows its kind only when it runs
        if misfit.gymnasiums_refusal in str(error):
            raise OptionError(f"{label_of(wrapper)} {misfit.remedy}") from error
        raise
