"""Keeps keys, tokens and passwords out of what is stored or printed."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from envcore.toolkit.aliases import Json

__all__ = ["HIDDEN", "hiding_secrets", "is_secret_name", "secrets_in", "without_secrets"]

HIDDEN = "[hidden]"
_SHORTEST_SECRET = 4  # characters; anything shorter turns up in a message by chance
_SECRET_WORDS = re.compile(
    r"\w*(token|secret|password|passwd|passphrase|credentials?|apikey|authori[sz]ation)"
    r"|auth|bearer|cookie|jwt|pass|pwd|sig|signature"
)
# A name such as `obs_key` picks from a dict. Any other that ends in "key" may open a door.
_DICT_WORDS = re.compile(
    r"obs|observation|state|image|img|pixels?|camera|goal|action|reward|info|input|output|success"
    r"|policy|value|actor|critic|agent|task|prompt|data|sort|rng|prng|random"
)
# In an address: the user and password, and each value of the query or fragment.
_ADDRESS = re.compile(r"""[a-zA-Z][\w+.-]*://[^\s"']+""")
_PRIVATE_PART = re.compile(r"(?<=://)(?P<login>[^/?#]+)(?=@)|(?<=[?&#])(?P<name>[^=&#]*=)?[^&#]+")


class Secret(NamedTuple):
    """Some hidden text. `is_sure` is false for a part of an address whose name tells nothing."""

    text: str
    is_sure: bool


def is_secret_name(name: object) -> bool:
    """Tell whether an option's name says that it is a secret.

    Args:
        name: Such as `api_key` or `hfToken`.
    """
    *before, last = ["", *re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", str(name))]
    if last.lower() == "key":
        return not _DICT_WORDS.fullmatch(before[-1].lower())
    return bool(_SECRET_WORDS.fullmatch(last.lower()))


def without_secrets(value: Json) -> Json:
    """Hide the values of keys such as `api_key`, and the login and query of any address.

    Args:
        value: Text, or dicts and lists of plain data.
    """
    return _hide(value, [])


def secrets_in(value: Json) -> Iterator[Secret]:
    """Yield what `without_secrets` would hide.

    Args:
        value: Text, or dicts and lists of plain data.
    """
    found: list[Secret] = []
    _hide(value, found)
    return iter(found)


@contextlib.contextmanager
def hiding_secrets(settings: Json) -> Iterator[None]:
    """Take secrets out of any error that the block raises, and out of its causes.

    Args:
        settings: Where the secrets are, as for `secrets_in`.
    """
    try:
        yield
    except Exception as raised:
        texts = {one.text for one in secrets_in(settings) if len(one.text) >= _SHORTEST_SECRET}
        pattern = re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))))
        error: BaseException | None = raised
        seen = set()
        while texts and error and id(error) not in seen:
            seen.add(id(error))
            error.args = tuple(
                pattern.sub(HIDDEN, part) if isinstance(part, str) else part for part in error.args
            )
            error = error.__cause__ or error.__context__
        raise


def _hide(value: Json, found: list[Secret], is_secret: bool = False) -> Json:
    if isinstance(value, Mapping):
        return {
            key: _hide(one, found, is_secret or is_secret_name(key)) for key, one in value.items()
        }
    if isinstance(value, list | tuple):
        return [_hide(one, found, is_secret) for one in value]
    if is_secret and not isinstance(value, bool | None):
        found.append(Secret(str(value), True))
        return HIDDEN
    if not isinstance(value, str):
        return value

    def hide_part(part: re.Match[str]) -> str:
        name = part["name"] or ""
        found.append(
            Secret(part[0].removeprefix(name), bool(part["login"]) or is_secret_name(name))
        )
        return name + HIDDEN

    return _ADDRESS.sub(lambda address: _PRIVATE_PART.sub(hide_part, address[0]), value)
