"""The compiled engine's records, and the numbering of its shapes."""

import numpy as np

from envcore_pusht.task import world

# The moving shapes come first, so that they can index the tables below.
BAR, STEM, AGENT, FIRST_WALL = 0, 1, 2, 3
PARTS, MOVERS, SHAPES = 2, 3, 7
MOST_PARTNERS = 5  # of a part: four walls and the agent
MOST_CONTACTS = 10  # of each part: one with the agent, and two with each wall of a corner
MOST_SEARCH_STEPS = 30

PART_CORNERS = np.array(world.BLOCK_PARTS)
WALL_ENDS = np.array(world.WALLS)
PART_BOXES = np.hstack([PART_CORNERS.min(axis=1), PART_CORNERS.max(axis=1)])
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
        # The broad phase.
        ("padded_boxes", "f8", (MOVERS, 4)),
        ("order", "i1", (MOVERS,)),
        ("partner_count", "i1", (MOVERS,)),
        ("partners", "i1", (MOVERS, MOST_PARTNERS)),
        ("search_hints", "i1", (PARTS, MOST_PARTNERS)),
        # What each pair of a part and an obstacle remembers of its last touch.
        ("clock", "i8"),
        ("touched_at", "i8", (PARTS, MOST_PARTNERS)),
        ("impulses", "f8", (PARTS, MOST_PARTNERS, 2)),
        ("features", "i1", (PARTS, MOST_PARTNERS, 2)),
        # The latest contacts, as drawn.
        ("tick_count", "i1"),
        ("ticks", "i4", (MOST_CONTACTS, 4)),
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

# Settings, and one thread's scratch space.
WORK = np.dtype(
    [
        ("cog_x", "f8"),
        ("cog_y", "f8"),
        ("velocity_kept", "f8"),  # per physics step
        ("legacy", "?"),
        ("solid_walls", "?"),
        ("moved", "u1", (MOVERS,)),
        ("contact_count", "i8"),
        ("contacts", CONTACT, (MOST_CONTACTS,)),
        ("hulls", "i1", (2, MOST_SEARCH_STEPS + 4)),
    ],
    align=True,
)
