"""Checks requirements, and finds those that are files or folders on this machine."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit
from urllib.request import url2pathname

from envcore.errors import OptionError
from envcore.toolkit.atomic import user_path

_PARTS = re.compile(
    r"(?:[\w.-]+\s*(?P<first_extras>\[[^]]*])?\s*@\s*)?"  # as in `name[extra] @ place`
    r"(?P<place>.+?)(?P<extras>\[[^]]*])?(?P<marker>\s*;.*)?"
)
# The files in which a project says what it requires.
_DECLARATIONS = ("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.*", "requirements/*")


class Requirement(NamedTuple):
    """One requirement, as uv takes it in any folder. `path` is set if it is on this machine."""

    text: str
    path: Path | None = None

    @property
    def argument(self) -> str:
        """What uv is given. A folder is installed in place, so that its edits count."""
        return f"--editable={self.text}" if self.path and self.path.is_dir() else self.text

    def stamp(self) -> int | str | None:
        """Return what changes if a file is built anew, or a folder's own requirements change."""
        if self.path is None or not self.path.exists():
            return None
        if self.path.is_file():
            return self.path.stat().st_mtime_ns
        files = sorted(file for name in _DECLARATIONS for file in self.path.glob(name))
        return hashlib.sha256(b"".join(f.read_bytes() for f in files if f.is_file())).hexdigest()


def parse_requirement(given: object) -> Requirement:
    """Check a requirement. One that is a path is made absolute, since uv runs elsewhere."""
    text = os.fspath(given) if isinstance(given, os.PathLike) else given
    parts = _PARTS.fullmatch(text.strip()) if isinstance(text, str) else None
    if parts is None or parts[0].startswith("-"):
        raise OptionError(f'requires takes requirements such as "numpy<2", not {given!r}.')
    if isinstance(given, os.PathLike) or ("/" in parts[0] and os.path.exists(parts[0])):  # noqa: PTH110 (which never raises)
        return Requirement(str(whole := user_path(parts[0]).absolute()), whole)
    if (path := _path_of(parts["place"])) is None:
        return Requirement(parts[0])
    extras = parts["first_extras"] or parts["extras"] or ""
    marker = f" {parts['marker'].strip()}" if parts["marker"] else ""
    return Requirement(f"{path}{extras}{marker}", path)


def _path_of(place: str) -> Path | None:
    if place.startswith("file:"):
        address = urlsplit(place)
        return Path(url2pathname(address.path), *parse_qs(address.fragment).get("subdirectory", ()))
    is_path = place.startswith((".", "~")) or place.endswith((".whl", ".tar.gz", ".zip"))
    return user_path(place).absolute() if (is_path or "/" in place) and "://" not in place else None
