"""Pieces of an HTML page that stands alone: no scripts, and nothing fetched."""

from collections.abc import Iterable, Sequence
from html import escape

_LONGEST_UNBROKEN = 30  # characters; a longer name wraps, to leave room for the numbers
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; max-width: 48em; margin: 2em auto;
       padding: 0 1em }
h1 { font-size: 1.5em; margin-bottom: .2em } h2 { font-size: 1.15em; margin-top: 2em }
h3 { font-size: 1em } h1, h3, p { overflow-wrap: break-word }
.wide { overflow-x: auto; margin-bottom: 1em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em 1.3em .25em 0; text-align: left; white-space: nowrap }
.long { white-space: normal; overflow-wrap: anywhere; min-width: 9em }
th { border-bottom: 1px solid #999 } tr + tr + tr td { border-top: 1px solid #eee }
.note { background: #fff6dc; padding: .5em .8em; border-radius: .3em }
.row { display: flex; flex-wrap: wrap; gap: 1em 1.5em; margin: 1em 0 }
figure { margin: 0 } figcaption { font-size: .9em; color: #555; max-width: 15em }
video, img { width: 14em; max-width: 100%; border: 1px solid #ddd }
svg { width: 22.5em; max-width: 100%; overflow: visible } svg text { font-size: 12px; fill: #444 }
svg line { stroke: #888 } .mark { fill: #4169e1 } svg line.mark { stroke: #4169e1; stroke-width: 2 }
"""


def page(title: str, parts: Iterable[str]) -> str:
    """Build a whole page from a title and pieces of HTML."""
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>"
    )
    return "\n".join([head, *parts, "</html>\n"])


def element(tag: str, text: object, style: str = "") -> str:
    """Build an element that holds escaped text. `style` is its CSS class."""
    attribute = f" class={style}" if style else ""
    return f"<{tag}{attribute}>{escape(str(text))}</{tag}>"


def side_by_side(parts: Iterable[str]) -> str:
    """Put pieces of HTML in a row that wraps."""
    return f'<div class="row">{"".join(parts)}</div>'


def table(rows: Sequence[Iterable[object]]) -> str:
    """Build a table whose first row is the head. If it is too wide, it scrolls."""
    lines = [
        "<tr>" + "".join(_cell("td" if index else "th", one) for one in row) + "</tr>"
        for index, row in enumerate(rows)
    ]
    return '<div class="wide"><table>' + "\n".join(lines) + "</table></div>"


def _cell(tag: str, value: object) -> str:
    if isinstance(value, bool):
        value = "yes" if value else "no"
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return element(tag, text, "long" if len(text) > _LONGEST_UNBROKEN else "")
