"""Pieces for a plugin's `diagnose` hook."""

import importlib

from importlib_metadata import PackageNotFoundError, version

from envcore.catalog import Finding
from envcore.errors import summarize

__all__ = ["import_finding", "installed_version"]


def installed_version(distribution: str) -> str | None:
    """Return a distribution's version, or `None` if it is not installed. Imports nothing.

    Args:
        distribution: The name that pip knows.
    """
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None


def import_finding(module: str, distribution: str | None = None) -> Finding:
    """Import a module, and say whether that worked.

    Args:
        module: The name that Python knows.
        distribution: The name that pip knows, if it differs.
    """
    distribution = distribution or module
    try:
        importlib.import_module(module)
    except Exception as error:
        return Finding(
            "error", f"{module} does not import ({summarize(error)}). Reinstall {distribution}."
        )
    return Finding("ok", f"{module} {installed_version(distribution) or ''}".strip() + " imports")
