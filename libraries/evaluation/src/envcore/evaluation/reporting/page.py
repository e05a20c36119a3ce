"""Fills the templates of pages that stand alone: no scripts, and nothing fetched."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import numpy as np

from envcore.evaluation.intervals import Values
from envcore.evaluation.reporting.escaping import printable

if TYPE_CHECKING:
    import jinja2

_MOST_BINS = 20


def render(template: str, **values: object) -> str:
    """Fill a template. All text is escaped."""
    return _templates().get_template(f"{template}.html").render(values)


def histogram(label: str, values: Values) -> str:
    """Draw the distribution of a score. Matplotlib would take as long as some tasks' episodes."""
    counts, edges = np.histogram(values, min(_MOST_BINS, max(len(values), 5)))
    ticks = np.linspace(edges[0], edges[-1], 3)
    digits = next((n for n in range(3, 17) if len({f"{one:.{n}g}" for one in ticks}) == 3), 17)
    return render(
        "histogram",
        label=f"{label}, over {len(values):,} episodes",
        counts=counts.tolist(),
        ticks=[f"{one:.{max(digits, 5 * (abs(one) >= 1000))}g}" for one in ticks],
    )


def link_to(file: Path, folder: Path) -> str:
    """Return the address of a file, for a page that lies in `folder`."""
    try:
        return quote(
            os.fsencode(Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix())
        )
    except ValueError:  # on another of Windows' drives
        return file.absolute().as_uri()


@functools.cache
def _templates() -> "jinja2.Environment":
    import jinja2  # a run with no page does not load it

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters["cell"] = _cell
    return templates


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) else value
