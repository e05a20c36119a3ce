"""Prints speeds against another revision. They go on no page."""

import argparse
import tempfile
from pathlib import Path

import c_engine_revision
import pusht_revision
from revisions import checkout

SUITES = {"pusht": pusht_revision.main, "mujoco": c_engine_revision.main}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision")
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(SUITES):
        parser.error(f"unknown suites {sorted(unknown)}; choose from {', '.join(SUITES)}")
    with tempfile.TemporaryDirectory() as scratch:
        variables = checkout(args.revision, Path(scratch))
        for suite in args.suites or SUITES:
            SUITES[suite](variables)
