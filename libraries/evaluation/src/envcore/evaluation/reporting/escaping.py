"""Keeps users' names as text, in a terminal, in CSV and in LaTeX."""

_FORMULA_STARTS = ("=", "+", "-", "@")
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},  # `\\` would take them as its own
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def printable(text: str) -> str:
    """Spell out any control characters."""
    return "".join(one if one.isprintable() else repr(one)[1:-1] for one in text)


def for_csv(text: str) -> str:
    """Keep a spreadsheet from running text as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def for_latex(text: str) -> str:
    """Escape LaTeX's special characters."""
    return printable(text).translate(_LATEX)
