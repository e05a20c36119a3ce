"""The blocks of the family. Both engines and the rasteriser read these tables."""

import functools
import itertools
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

Point = tuple[float, float]


@dataclass(frozen=True)
class Shape:
    """A block made of boxes, with lengths in units of `block_scale`.

    The moments are those of the original code, including its mistakes.
    """

    boxes: tuple[tuple[float, float, float, float], ...]  # x0, y0, x1, y1, in the order added
    cog: Point
    moment: Fraction
    default_scale: float = 40.0  # pixels

    @functools.cached_property
    def outline(self) -> list[Point]:
        """The corners of the block's outline, in order from the top left one."""
        edges = set()  # half a unit long, so that those of touching boxes cancel
        for x0, y0, x1, y1 in self.boxes:
            for x, y in itertools.product(np.arange(x0, x1, 0.5), np.arange(y0, y1, 0.5)):
                cell = [(x, y), (x + 0.5, y), (x + 0.5, y + 0.5), (x, y + 0.5), (x, y)]
                edges |= set(itertools.pairwise(cell))
        following = {a: b for a, b in edges if (b, a) not in edges}
        path = [min(following, key=lambda point: point[::-1])]
        while len(path) < len(following):
            path.append(following[path[-1]])
        turns = zip([path[-1], *path], path, [*path[1:], path[0]], strict=False)
        return [point for a, point, b in turns if a[0] != b[0] and a[1] != b[1]]

    @functools.cached_property
    def quarter_turns(self) -> list[int]:
        """The numbers of quarter turns about its centre of gravity that leave it unchanged."""
        corners = {complex(x - self.cog[0], y - self.cog[1]) for x, y in self.outline}
        return [n for n in range(4) if {corner * 1j**n for corner in corners} == corners]


SHAPES = {
    "T": Shape(((-2, 0, 2, 1), (-0.5, 1, 0.5, 4)), (0, 1.5), Fraction(10, 3), 30.0),
    "small_T": Shape(((-1.5, 0, 1.5, 1), (-0.5, 1, 0.5, 2)), (0, 1), Fraction(7, 2)),
    "L": Shape(((0, 0, 1, 2), (0, -1, 2, 0)), (0.75, 0.25), Fraction(10, 3)),
    "Z": Shape(((0, 0, 2, 1), (-1, -1, 1, 0)), (0.5, 0), Fraction(7, 3)),
    "I": Shape(((-0.5, -2, 0.5, 2),), (0, 0), Fraction(17, 12)),
    "square": Shape(((-1, -1, 1, 1),), (0, 0), Fraction(2, 3)),
    "plus": Shape(
        ((-1.5, -0.5, 1.5, 0.5), (-0.5, 0.5, 0.5, 1.5), (-0.5, -1.5, 0.5, -0.5)),
        (0, 0),
        Fraction(5, 2),
    ),
}

# The same by index, which is how scenes and snapshots name a shape: new ones go at the end.
# Short rows repeat their last entry.
NAMES = tuple(SHAPES)
_ALL, _OUTLINES = SHAPES.values(), [shape.outline for shape in SHAPES.values()]
PART_COUNTS = np.array([len(shape.boxes) for shape in _ALL])
MOST_PARTS = int(PART_COUNTS.max())
BOXES = np.array(
    [(shape.boxes + shape.boxes[-1:] * MOST_PARTS)[:MOST_PARTS] for shape in _ALL], float
)
AREAS = np.array(
    [sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in one.boxes) for one in _ALL], float
)
COGS = np.array([shape.cog for shape in _ALL], float)
MOMENT_FRACTIONS = np.array([shape.moment.as_integer_ratio() for shape in _ALL], float)
DEFAULT_SCALES = np.array([shape.default_scale for shape in _ALL])
OUTLINE_SIZES = np.array(list(map(len, _OUTLINES)))
OUTLINES = np.array([one + one[-1:] * (OUTLINE_SIZES.max() - len(one)) for one in _OUTLINES], float)
