"""The compiled engine's records, and the numbering of its shapes."""

import numpy as np

from envcore_pusht.engines.scene import MOST_CONTACTS
from envcore_pusht.engines.wide import WIDTH
from envcore_pusht.task import shapes, world

# The block's parts come first, then the agent, so that moving shapes can index the tables below.
PARTS = shapes.MOST_PARTS
AGENT, FIRST_WALL = PARTS, PARTS + 1
MOVERS, SHAPES = PARTS + 1, PARTS + 5
MOST_PARTNERS = 5  # of a part: four walls and the agent
MOST_SEARCH_STEPS = 30
MOST_EDGES = 16  # of an outline, rounded up to whole vectors

WALL_ENDS = np.array(world.WALLS)
WALL_BOXES = np.hstack(
    [WALL_ENDS.min(axis=1) - world.WALL_RADIUS, WALL_ENDS.max(axis=1) + world.WALL_RADIUS]
)

# The state of one env, beyond its scene. Snapshots store these fields by name.
BODY = np.dtype(
    [
        # The block's centre of gravity and motion. Bias velocities only undo overlap.
        ("x", "f8"),
        ("y", "f8"),
        ("vx", "f8"),
        ("vy", "f8"),
        ("spin", "f8"),
        ("bias_vx", "f8"),
        ("bias_vy", "f8"),
        ("bias_spin", "f8"),
        # Derived from its pose.
        ("cos", "f8"),
        ("sin", "f8"),
        ("corners", "f8", (PARTS, 4, 2)),
        ("boxes", "f8", (MOVERS, 4)),
        ("extent", "f8", (4,)),  # the box round the whole block
        # The broad phase.
        ("padded_boxes", "f8", (MOVERS, 4)),
        ("order", "i1", (MOVERS,)),
        ("depths", "i8", (MOVERS,)),
        ("partner_count", "i1", (MOVERS,)),
        ("partners", "i1", (MOVERS, MOST_PARTNERS)),
        ("search_hints", "i1", (PARTS, MOST_PARTNERS)),
        # What each pair of a part and an obstacle remembers of its last touch.
        ("clock", "i8"),
        ("touched_at", "i8", (PARTS, MOST_PARTNERS)),
        ("impulses", "f8", (PARTS, MOST_PARTNERS, 2)),
        ("features", "i1", (PARTS, MOST_PARTNERS, 2)),
    ],
    align=True,
)

CONTACT = np.dtype(
    [
        ("part", "i8"),
        ("obstacle", "i8"),
        ("slot", "i8"),
        ("feature", "i8"),
        ("persists", "?"),
        *((name, "f8") for name in ("normal_x", "normal_y")),  # from the obstacle to the block
        *((name, "f8") for name in ("arm_x", "arm_y")),  # from the block's centre of gravity
        *((name, "f8") for name in ("obstacle_arm_x", "obstacle_arm_y")),
        *((name, "f8") for name in ("origin_x", "origin_y")),  # of the obstacle's body
        *((name, "f8") for name in ("obstacle_vx", "obstacle_vy")),
        *((name, "f8") for name in ("mass", "bias_speed", "impulse", "bias_impulse")),
    ],
    align=True,
)

# The envs that `lanes` steps side by side. The last axis has a place for each.
_LANES = np.dtype(
    [
        ("agent", "f8", (4, WIDTH)),  # position and velocity
        ("controller", "f8", (4, WIDTH)),  # the target, k_p and k_v
        ("pose", "f8", (5, WIDTH)),  # the centre of gravity, cos, sin and the angle
        ("motion", "f8", (3, WIDTH)),
        ("bias", "f8", (3, WIDTH)),
        ("traits", "f8", (4, WIDTH)),  # the block's cog and moment, and the agent's radius
        ("parts", "f8", (PARTS, 4, WIDTH)),
        ("boxes", "f8", (MOVERS, 4, WIDTH)),
        ("padded_boxes", "f8", (MOVERS, 4, WIDTH)),
        ("nearest", "f8", (4, WIDTH)),  # the part that the agent is at
        ("contact", "f8", (6, WIDTH)),  # the normal, the block's arm and the agent's
        ("tick", "f8", (4, WIDTH)),
        ("trail", "f8", (world.SUBSTEPS, 4, WIDTH)),  # a coasting agent's padded boxes
        ("impulse", "f8", (WIDTH,)),
        *((name, "i4", (WIDTH,)) for name in ("part_count", "part", "corner", "persists")),
        ("strays", "i4", (WIDTH,)),  # a bit for each physics step that added to `trail`
        ("clock", "i8", (WIDTH,)),  # at the start of the step
    ],
    align=True,
)

# Settings, and one thread's scratch space.
WORK = np.dtype(
    [
        ("lanes", _LANES),
        ("waiting", "u8", (2, 2 * WIDTH)),  # for the lanes: envs that may coast, and the others
        ("velocity_kept", "f8"),  # per physics step
        ("relative_actions", "?"),
        ("solid_walls", "?"),
        ("moved", "u1", (MOVERS,)),
        ("pair_count", "i8"),
        ("pairs", "u1", (PARTS * MOST_PARTNERS, 3)),  # part, obstacle, and whether they met before
        ("contact_count", "i8"),
        ("contacts", CONTACT, (MOST_CONTACTS,)),
        ("goal_turn", "f8", (3,)),  # the latest goal's angle, cos and sin
        ("areas", "f8", (PARTS, MOST_EDGES)),
        ("hulls", "i1", (2, MOST_SEARCH_STEPS + 4)),
    ],
    align=True,
)
