"""Pieces for a plugin's `diagnose` hook."""

import importlib

from importlib_metadata import PackageNotFoundError, version

from envcore.catalog import Finding
from envcore.errors import summarize


def installed_version(distribution: str) -> str | None:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None


def import_finding(module: str, distribution: str | None = None) -> Finding:
    distribution = distribution or module
    try:
        importlib.import_module(module)
    except Exception as error:
        return Finding(
            "error", f"{module} does not import ({summarize(error)}). Reinstall {distribution}."
        )
    return Finding("ok", f"{module} {installed_version(distribution) or ''}".strip() + " imports")
