"""Joins Ray, or starts it, and never waits for ever."""

import contextlib
import logging
import os
import socket
import sys
import threading
from collections.abc import Iterator
from types import ModuleType
from unittest import mock
from urllib.parse import urlsplit

from envcore.errors import ClusterError, OptionError, SetupError, WaitTimeoutError, summarize
from envcore.toolkit.hosting import install_hint

__all__ = ["connected", "reporting_failures", "worker_count"]

CONNECT_SECONDS = 10
JOIN_SECONDS = 60


def worker_count(ray: ModuleType, workers: int | None) -> int:
    """Choose how many tasks to keep running.

    Args:
        ray: From `connected`.
        workers: The user's wish; by default the cluster's CPUs.
    """
    return workers or max(int(ray.cluster_resources().get("CPU", 1)), 1)


@contextlib.contextmanager
def reporting_failures(ray: ModuleType) -> Iterator[None]:
    """Turn the block's errors of Ray into ours.

    Args:
        ray: From `connected`.

    Raises:
        ClusterError: A task failed at every retry.
        WaitTimeoutError: `ray.get` ran out of time.
    """
    try:
        yield
    except ray.exceptions.GetTimeoutError as error:
        raise WaitTimeoutError(
            "A Ray task did not end in time. Check that the cluster has free CPUs."
        ) from error
    except ray.exceptions.RayError as error:
        raise ClusterError(
            f"A Ray task failed for good: {summarize(error)[-600:]} Every node needs envcore, "
            "its plugins and the policy."
        ) from error


@contextlib.contextmanager
def connected(address: str, workers: int | None) -> Iterator[ModuleType]:
    """Start or join Ray, and yield the module `ray`. A session that is running already is used.

    Args:
        address: `"local"` to start Ray here, `"auto"`, `HOST:PORT` or `ray://HOST:PORT`.
        workers: The CPUs of a Ray that starts here.

    Raises:
        SetupError: Ray is not installed.
        WaitTimeoutError: Nothing answers at the address.
        ClusterError: It cannot be joined.
    """
    if (
        address not in ("local", "auto")
        and not getattr(sys.modules.get("ray"), "is_initialized", bool)()
    ):
        _require_listener(address)
    try:
        import ray
    except ImportError as error:
        raise SetupError(f"Running on Ray needs the ray package. {install_hint('ray')}") from error
    if ray.is_initialized():  # the caller's own session, which is theirs to end
        yield ray
        return
    with mock.patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"):
        if address == "local":
            quiet = {"include_dashboard": False, "logging_level": logging.ERROR}
            ray.init("local", num_cpus=workers, **quiet)
        else:
            _join(ray, address)
        try:
            yield ray
        finally:
            ray.shutdown()


def _require_listener(address: str) -> None:
    """Fail at once if nothing accepts connections at a Ray address."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise OptionError(
            f"A Ray address is local, auto, HOST:PORT or ray://HOST:PORT, not {address!r}."
        )
    try:
        socket.create_connection((host, port), CONNECT_SECONDS).close()
    except OSError as error:
        raise WaitTimeoutError(
            f"Cannot reach Ray at {address} ({error}). Start it there with `ray start --head`, or "
            "use --ray local."
        ) from error


def _join(ray: ModuleType, address: str) -> None:
    """Join a cluster within a time limit. `ray.init` has none, and retries for many minutes."""
    errors: list[Exception] = []

    def join() -> None:
        try:
            ray.init(address, logging_level=logging.ERROR)
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=join, daemon=True)
    thread.start()
    thread.join(JOIN_SECONDS)
    if thread.is_alive():
        raise WaitTimeoutError(
            f"Ray at {address} did not answer within {JOIN_SECONDS} s. HOST:PORT works only "
            "from a node of the cluster; from outside, use ray://HOST:10001."
        )
    if errors:
        extra = ""
        if address.startswith("ray://"):
            extra = ' A ray:// address needs: pip install "ray[client]"'
        raise ClusterError(
            f"Cannot join Ray at {address}: {summarize(errors[0])}{extra}"
        ) from errors[0]
