"""Meta-World's tasks, listed here so that discovery needs no simulator."""

# By level of difficulty, as Seo et al. (2022) set them and LeRobot reports them.
_LEVELS = {
    "easy": """
        button-press button-press-topdown button-press-topdown-wall button-press-wall
        coffee-button dial-turn door-close door-lock door-open door-unlock drawer-close
        drawer-open faucet-close faucet-open handle-press handle-press-side handle-pull
        handle-pull-side lever-pull peg-unplug-side plate-slide plate-slide-back
        plate-slide-back-side plate-slide-side reach reach-wall window-close window-open
    """,
    "medium": """
        basketball bin-picking box-close coffee-pull coffee-push hammer peg-insert-side push-wall
        soccer sweep sweep-into
    """,
    "hard": """
        assembly hand-insert pick-out-of-hole pick-place push push-back
    """,
    "very_hard": """
        disassemble pick-place-wall shelf-place stick-pull stick-push
    """,
}
_MT10 = """
    reach push pick-place door-open drawer-open drawer-close button-press-topdown peg-insert-side
    window-open window-close
"""


def id_of(name: str) -> str:
    """Turn a task's name, such as `pick-place`, into our id for it."""
    return f"metaworld/{name.title().replace('-', '')}-v3"


# Upstream's name for each id, and each id's level.
NAMES = dict(sorted((id_of(one), f"{one}-v3") for text in _LEVELS.values() for one in text.split()))
LEVELS = {id_of(one): level for level, text in _LEVELS.items() for one in text.split()}
MIXES = {f"metaworld/{benchmark}-v3": benchmark for benchmark in ("MT10", "MT50")}
MT10 = {id_of(one) for one in _MT10.split()}
