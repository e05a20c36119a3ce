"""Gives uv the index and the certificates that the user's pip has. uv reads neither by itself."""

import ast
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from envcore.errors import SetupError

_SECONDS = 120
_SECTIONS = ("global", "install", ":env:")  # each wins over those before it
_VARIABLES = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_INDEX",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
    "keyring-provider": "UV_KEYRING_PROVIDER",
}
_OURS = {
    "UV_INDEX_STRATEGY": "unsafe-best-match",  # as pip: the best version of any index
    "UV_SYSTEM_CERTS": "1",
}
# These would put other versions in place of a simulator's pins, or install them elsewhere.
_WITHHELD = ("UV_OVERRIDE", "UV_CONSTRAINT", "UV_EXCLUDE", "UV_SYSTEM_PYTHON", "UV_PYTHON")


def variables_for_uv() -> tuple[dict[str, str], list[str]]:
    """Return the variables that uv runs with, and options for `pip install`. The user's UV_ win."""
    settings, variables = _pip_settings(), dict(_OURS)
    for key in settings.keys() & _VARIABLES:
        values = settings[key].split()
        if key in ("extra-index-url", "find-links"):
            values = [place for one in values if (place := _usable(one))]
        if values and values != ["auto"] and values != ["import"]:
            variables[_VARIABLES[key]] = ("," if key == "find-links" else " ").join(values)
    if cert := settings.get("cert"):
        variables["SSL_CERT_FILE"] = str(Path(cert).expanduser().absolute())
    own = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    merged = (
        own | variables | {name: value for name, value in own.items() if name.startswith("UV_")}
    )
    has_no_index = settings.get("no-index", "").lower() in ("1", "true", "yes", "on")
    fixed = {"UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1"}
    return merged | fixed, ["--no-index"] if has_no_index else []


def _pip_settings() -> dict[str, str]:
    command = [sys.executable, "-P", "-m", "pip", "config", "list"]
    variables = {name: value for name, value in os.environ.items() if name != "PIP_QUIET"}
    try:
        listed = subprocess.run(
            command, env=variables, capture_output=True, text=True, check=True, timeout=_SECONDS
        ).stdout
    except subprocess.SubprocessError as error:
        raise SetupError(
            "Cannot read pip's settings, which say where packages come from. To see why, run: "
            "python -m pip config list"
        ) from error
    entries = dict(line.split("=", 1) for line in listed.splitlines() if "=" in line)
    return {
        key.removeprefix(f"{section}."): ast.literal_eval(value)
        for section in _SECTIONS
        for key, value in entries.items()
        if key.startswith(f"{section}.")
    }


def _usable(place: str) -> str | None:
    """Make a local place absolute, or drop one that is missing: pip skips it, and uv stops."""
    parts = urlsplit(place)
    if parts.scheme not in ("", "file"):
        return place
    path = Path(url2pathname(parts.path) if parts.scheme else place).expanduser().absolute()
    return path.as_uri() if path.exists() else None
