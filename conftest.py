"""Settings for every test folder."""

import contextlib
import os
import signal
from importlib.metadata import distributions
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from sites import Site

# Tests take few steps, so compiling is their cost, and these cut it to a third.
QUICK_COMPILING = "--xla_backend_optimization_level=0"
if any(one.version.startswith("0.10.") for one in distributions(name="jaxlib")):
    QUICK_COMPILING += " --xla_cpu_use_fusion_emitters=false"  # later ones abort on this flag
os.environ.setdefault("XLA_FLAGS", QUICK_COMPILING)

# A shell starts background jobs with Ctrl-C ignored, and our child processes would inherit that.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

for name in ("ENVCORE_REFERENCE", "ENVCORE_PUSHT_DEMOS"):
    if os.environ.get(name):
        os.environ[name] = str(Path(os.environ[name]).absolute())

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def outside_the_checkout(tmp_path_factory):
    """Upstream's own envs, which tests compare with, leave MuJoCo's log in the current folder."""
    with contextlib.chdir(tmp_path_factory.mktemp("current")):
        yield


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("ENVCORE_FORBID_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skipped test: {report.longrepr}"
    return report
