"""Checks of a plugin's wrappers and views, which are tried on any env that takes them."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from gymnasium.vector import SyncVectorEnv

from envcore import api
from envcore._host.ids import plugin_info
from envcore._host.registry import REGISTRY
from envcore.errors import EnvcoreError, summarize
from envcore.testing.env_checks import expect_frame, expect_in_space
from envcore.testing.plain_env import PlainEnv
from envcore.testing.subject import BATCH_SIZE, Broken, CannotRun, Check, Subject, expect, play
from envcore.toolkit.aliases import Unchecked


@contextlib.contextmanager
def _host(env_id: str | None, num_envs: int | None) -> Iterator[Any]:
    """Make the env on which a wrapper or view is tried. `None` is the kit's own plain env."""
    if env_id is None:
        yield PlainEnv() if num_envs is None else SyncVectorEnv([PlainEnv] * num_envs)
    elif plugin_info(env_id):
        subject = Subject("env", env_id)
        with subject.make() as env:
            draws = "rgb_array" in env.unwrapped.metadata.get("render_modes", ())
        with subject.make(num_envs, **({"render_mode": "rgb_array"} if draws else {})) as env:
            yield env
    else:
        with contextlib.closing(
            api.make(env_id) if num_envs is None else api.make_vec(env_id, num_envs)
        ) as env:
            yield env


def _hosts(subject: Subject, named: str | None) -> list[str | None]:
    """List the envs to try: the plugin's own, a plain one, then each other plugin's first."""
    namespace = subject.name.partition("/")[0]
    own = [env_id for env_id in REGISTRY.names("env") if env_id.startswith(f"{namespace}/")]
    others = [
        p.catalog.envs[0] for p in REGISTRY.working() if p.catalog.envs and p.name != namespace
    ]
    if named:
        return [named]
    return [*own, None, *(info.id for info in others if not info.nondeterministic)]


def try_on_hosts(
    subject: Subject, num_envs: int | None, attempt: Callable[[Any, Any], Callable[[], None]]
) -> list[Exception]:
    """Try a wrapper or view on one env after another, until one takes it.

    `attempt(env, options)` raises if the env does not suit, and else returns a check that must
    pass. If no env suits, the errors are returned.
    """
    refusals, unmade = [], []
    with subject.setup(num_envs) as setup:
        for env_id in _hosts(subject, setup.env_id):
            with contextlib.ExitStack() as stack:
                try:
                    env = stack.enter_context(_host(env_id, num_envs))
                except Exception as error:
                    unmade.append(error)
                    continue
                try:
                    verify = attempt(env, setup.options)
                except Exception as error:
                    refusals.append(error)
                    continue
                verify()
                return []
    if refusals:
        return refusals
    if isinstance(unmade[0], CannotRun):
        raise CannotRun(f"There is no env to try it on: {unmade[0]}")
    raise Broken(f"The env to try it on cannot be made: {summarize(unmade[0])}")


def _attempt(subject: Subject, env: Any, options: Unchecked) -> Callable[[], None]:
    if subject.kind == "wrapper":
        return functools.partial(expect_in_space, api.wrap(env, subject.name, **options), 20)
    list(play(env, 2))
    drawn = api.render(env, subject.name, **options)

    def verify() -> None:
        frames = drawn if hasattr(env, "num_envs") else [drawn]
        expect(len(frames) == getattr(env, "num_envs", 1), "A batch did not get one frame per env.")
        for frame in frames:
            expect_frame(frame, "The view")

    return verify


def _works(subject: Subject) -> None:
    if refusals := try_on_hosts(subject, None, functools.partial(_attempt, subject)):
        raise Broken(f"It works on no env. On the first: {summarize(refusals[0])}")


def _works_on_batches(subject: Subject) -> None:
    refusals = try_on_hosts(subject, BATCH_SIZE, functools.partial(_attempt, subject))
    if refusals and not all(isinstance(error, EnvcoreError) for error in refusals):
        raise Broken(f"On a batch: {summarize(refusals[0])}")


ADDITION_CHECKS = [
    Check(
        "works",
        _works,
        "Fix its hook. If it needs options or a certain env, give them in kit_setup.",
    ),
    Check(
        "works_on_batches",
        _works_on_batches,
        "Serve a VectorEnv too, or refuse one with envcore.OptionError.",
        False,
    ),
]
