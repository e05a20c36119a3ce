"""Runs suites, each in its own process, and rewrites their sections of docs/benchmarks.md."""

import argparse
import ast
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from matplotlib.figure import Figure

from envcore.toolkit.atomic import atomic_file, write_text

HERE = Path(__file__).parent
PAGE, CHART = HERE.parent / "docs/benchmarks.md", HERE.parent / "docs/images/benchmarks.png"
SUITES = {
    "pusht": "pusht_speed.py",
    "family": "family_speed.py",
    "adapter": "adapter_speed.py",
    "core": "core_speed.py",
    "compare": "comparison_cost.py",
    "suites": "suite_statistics.py",
    "normalize": "normalize_speed.py",
    "brax": "brax_speed.py",
    "playground": "playground_speed.py",
    "mujoco": "c_engine_speed.py",
    "engines": "engine_scores.py",
    "agreement": "engine_agreement.py",
    "pixels": "pixel_speed.py",
    "robots": "robot_speed.py",
    "pure": "pure_speed.py",
    "manipulation": "manipulation_speed.py",
    "libero": "libero_speed.py",
    "carla": "carla_speed.py",
    "policies": "policy_scores.py",
}


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return (
        f"{cores} cores of {model[1] if model else platform.machine()}, "
        f"Python {platform.python_version()}"
    )


def section(suite: str) -> str:
    script = HERE / SUITES[suite]
    done = subprocess.run(
        [sys.executable, script], stdout=subprocess.PIPE, text=True, check=True, timeout=7200
    )
    rows = [line for line in done.stdout.splitlines() if line.startswith("| ")]
    method = ast.get_docstring(ast.parse(script.read_text()))
    head = f"## {suite}\n\n{method}\n\n`make bench SUITES={suite}`, on {hardware()}.\n\n"
    return head + "\n".join(["| Figure | Measured | Target |", "|---|---|---|", *rows]) + "\n\n"


def draw_chart(page: str) -> None:
    rows = re.findall(r"^\| (.+?) \| ([\d,.]+)x .*\| at least ([\d.]+)x", page, re.MULTILINE)[::-1]
    labels = [label.replace("`", "") for label, _, _ in rows]
    ratios, targets = ([float(row[column].replace(",", "")) for row in rows] for column in (1, 2))
    figure = Figure((9, 1 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    colors = [
        "royalblue" if ratio >= target else "darkorange"
        for ratio, target in zip(ratios, targets, strict=True)
    ]
    axes.bar_label(axes.barh(labels, ratios, color=colors), fmt="%gx", padding=12)
    axes.plot(targets, labels, "k|", markersize=14, label="target")
    axes.set(
        xscale="log",
        xlim=(0.3, 4 * max(ratios, default=1)),
        xlabel="ratio to the peer in the same run",
    )
    axes.legend(loc="lower right")
    with atomic_file(CHART) as draft:
        figure.savefig(draft, format="png", dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
    suites = parser.parse_args().suites or list(SUITES)
    if unknown := set(suites) - set(SUITES):
        parser.error(f"unknown suites {sorted(unknown)}; choose from {', '.join(SUITES)}")
    for suite in suites:
        print(text := section(suite), flush=True)
        preface, *others = re.split(r"(?m)^(?=## )", PAGE.read_text() + "\n")
        sections = {one.split()[1]: one.rstrip() + "\n\n" for one in others} | {suite: text}
        page = preface + "".join(sections[name] for name in SUITES if name in sections)
        write_text(PAGE, page.rstrip() + "\n")
        draw_chart(page)


if __name__ == "__main__":
    main()
