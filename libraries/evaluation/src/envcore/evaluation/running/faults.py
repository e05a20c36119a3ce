"""Builds the messages for errors in a run."""

import contextlib
from collections.abc import Iterable, Iterator

from envcore.toolkit.aliases import Json
from envcore.toolkit.redaction import HIDDEN, secrets_in

ENV_NOTE = "The env raised this on "
_MOST_SEEDS = 16
_SHORTEST_SECRET = 4  # characters; anything shorter turns up in a message by chance


def name_seeds(seeds: Iterable[int | None]) -> str:
    """List the seeds of running episodes, as in "seeds 3, 4"."""
    running = [str(seed) for seed in seeds if seed is not None]
    more = ", ..." if len(running) > _MOST_SEEDS else ""
    noun = "seeds" if len(running) > 1 else "seed"
    return f"{noun} {', '.join(running[:_MOST_SEEDS])}{more}"


@contextlib.contextmanager
def hiding_secrets(settings: Json) -> Iterator[None]:
    """Take the secrets of these settings out of any error of the block, and out of its causes."""
    try:
        yield
    except Exception as raised:
        texts = sorted((secret.text for secret in secrets_in(settings)), key=len, reverse=True)
        error: BaseException | None = raised
        seen = set()
        while texts and error and id(error) not in seen:
            seen.add(id(error))
            error.args = tuple(_hidden_in(part, texts) for part in error.args)
            error = error.__cause__ or error.__context__
        raise


def _hidden_in(part: object, secrets: list[str]) -> object:
    for secret in secrets:
        if isinstance(part, str) and len(secret) >= _SHORTEST_SECRET:
            part = part.replace(secret, HIDDEN)
    return part
