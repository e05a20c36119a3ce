"""Has uv fetch packages from where the user's pip would, and install exactly what is required.

uv reads no settings of its own, since its overrides would replace a simulator's pins.
"""

import os
import re
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from envcore.isolated.package_sources import users_sources
from envcore.toolkit.atomic import reporting_write_errors
from envcore.toolkit.cache import cache_folder
from envcore.toolkit.redaction import without_secrets

_VARIABLES = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_INDEX",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
    "keyring-provider": "UV_KEYRING_PROVIDER",
    "offline": "UV_OFFLINE",
    "exclude-newer": "UV_EXCLUDE_NEWER",
}
_DEFAULTS = {
    "UV_INDEX_STRATEGY": "unsafe-best-match",  # as pip: the best version of any index
    "UV_SYSTEM_CERTS": "1",
}
_FIXED = {"UV_NO_CONFIG": "1", "UV_PYTHON_DOWNLOADS": "never", "UV_NO_WRAP": "1", "NO_COLOR": "1"}
# These would install other versions than those required, or install them elsewhere or otherwise.
_WITHHELD = (
    *("UV_OVERRIDE", "UV_CONSTRAINT", "UV_EXCLUDE", "UV_RESOLUTION", "UV_CONFIG_FILE"),
    *("UV_SYSTEM_PYTHON", "UV_PYTHON", "UV_WORKING_DIR", "UV_PROJECT", "UV_NO_EDITABLE"),
)
_BUNDLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
_SEPARATORS = {"UV_INDEX": " ", "UV_EXTRA_INDEX_URL": " ", "UV_FIND_LINKS": ","}
# An index's page of a package, or a page of links. A file that cannot be fetched stops pip too.
_FAILED_SOURCE = re.compile(r"Failed to fetch: `?(\S+)/[\w.-]+/`?\s|--find-links` URL: `?([^`\s]+)")


def plain_variables() -> dict[str, str]:
    """Return the variables for a command of uv's that fetches nothing."""
    own = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    if not own.get("UV_CACHE_DIR"):
        with reporting_write_errors(cache := cache_folder().absolute() / "uv"):
            cache.mkdir(0o700, parents=True, exist_ok=True)  # it holds the indexes' addresses
        own["UV_CACHE_DIR"] = str(cache)
    return _DEFAULTS | own | _FIXED


def variables_for_uv(scratch: Path) -> tuple[dict[str, str], list[str]]:
    """Return the variables and options for `uv pip install`. The user's own `UV_` variables win."""
    sources, variables = users_sources(), plain_variables()
    for key in sources.keys() & _VARIABLES:
        name, values = _VARIABLES[key], sources[key]
        if key in ("extra-index-url", "find-links"):
            values = [place for one in values if (place := _usable(one))]
        is_users = name.startswith("UV_") and name in os.environ
        if values not in ([], ["auto"], ["import"]) and not is_users:
            variables[name] = _SEPARATORS.get(name, " ").join(values)
    bundles = [*sources.get("cert", ()), *filter(None, map(os.environ.get, _BUNDLES))]
    variables |= _trusting([Path(one).expanduser().absolute() for one in bundles], scratch)
    has_no_index = sources.get("no-index", [""])[0].lower() in ("1", "true", "yes", "on")
    return variables, ["--no-index"] if has_no_index else []


def _trusting(bundles: list[Path], scratch: Path) -> dict[str, str]:
    """Give uv all the certificates that pip trusts. It takes only one file of them."""
    variables = {}
    if folders := [str(one) for one in bundles if one.is_dir()]:
        variables["SSL_CERT_DIR"] = ":".join(folders)
    if files := [one for one in dict.fromkeys(bundles) if one.is_file()]:
        (joined := scratch / "certificates.pem").write_bytes(
            b"\n".join(map(Path.read_bytes, files))
        )
        variables["SSL_CERT_FILE"] = str(joined)
    return variables


def _usable(place: str) -> str | None:
    """Make a local place absolute, or drop one that is missing: pip skips it, and uv stops."""
    name, place = re.fullmatch(r"(?s)([\w.-]+=)?(.*)", place).groups("")  # type: ignore[union-attr]
    parts = urlsplit(place)
    if parts.scheme not in ("", "file"):
        return name + place
    path = Path(url2pathname(parts.path) if parts.scheme else place).expanduser().absolute()
    return name + path.as_uri() if path.exists() else None


def without_failed_source(variables: dict[str, str], report: str) -> dict[str, str] | None:
    """If uv stopped at an index that is down, leave that out as pip does, while another remains."""
    if not (failure := _FAILED_SOURCE.search(report)):
        return None
    address, fewer = failure[1] or failure[2], dict(variables)
    for name, separator in _SEPARATORS.items():
        places = filter(None, variables.get(name, "").split(separator))
        fewer[name] = separator.join(one for one in places if _bare(one) != _bare(address))
    if all(fewer[name] == variables.get(name, "") for name in _SEPARATORS):
        if not (failure[1] and fewer["UV_INDEX"]):
            return None
        # It is the main index, whose place another takes: by default uv would take the public one.
        fewer["UV_INDEX"], _, fewer["UV_DEFAULT_INDEX"] = fewer["UV_INDEX"].rpartition(" ")
    print(f"Going on without {without_secrets(address)}, which does not answer.", file=sys.stderr)
    return {name: value for name, value in fewer.items() if value or name not in _SEPARATORS}


def _bare(place: str) -> str:
    """Reduce an address to its host and path. uv shows no login or name."""
    return re.sub(r"^.*?://(?:[^/]*@)?|/*(?:\?.*)?$", "", place)
