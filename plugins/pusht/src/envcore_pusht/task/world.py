"""The constants of Push-T, which both engines read. Lengths are pixels, y points down."""

import math

ARENA = 512
WALLS = (
    ((5.0, 506.0), (5.0, 5.0)),
    ((5.0, 5.0), (506.0, 5.0)),
    ((506.0, 5.0), (506.0, 506.0)),
    ((5.0, 506.0), (506.0, 506.0)),
)
WALL_RADIUS = 2.0

AGENT_HOME = (256.0, 400.0)
AGENT_RADIUS = 15.0

BLOCK_HOME = (256.0, 300.0)
BLOCK_MASS = 1.0
BLOCK_MOMENT = 3000.0  # mass * pixels ** 2
BLOCK_COG = (0.0, 45.0)
# The bar, then the stem, each with its corners in the order that Chipmunk keeps them.
BLOCK_PARTS = (
    ((-60.0, 0.0), (60.0, 0.0), (60.0, 30.0), (-60.0, 30.0)),
    ((-15.0, 30.0), (15.0, 30.0), (15.0, 120.0), (-15.0, 120.0)),
)
BLOCK_CORNERS = (*BLOCK_PARTS[0], *BLOCK_PARTS[1])
BLOCK_OUTLINE = tuple(BLOCK_CORNERS[index] for index in (0, 1, 2, 5, 6, 7, 4, 3))
BLOCK_AREA = 6300.0

GOAL_POSE = (256.0, 256.0, math.pi / 4)
SUCCESS_COVERAGE = 0.95
EPISODE_STEPS = 300

AGENT_START_RANGE = (50, 450)
BLOCK_START_RANGE = (100, 400)
COORDINATE_LIMIT = 1e6  # targets are clipped to it; starts and goals must lie within it

CONTROL_RATE = 10  # steps per second
SUBSTEPS = 10  # physics steps per step
DT = 0.01  # seconds per physics step
STIFFNESS = 100.0  # per second ** 2
AGENT_DAMPING = 20.0  # per second

SOLVER_ITERATIONS = 10
COLLISION_SLOP = 0.10000000149011612
COLLISION_BIAS = 0.0017970074436457143  # share of an overlap that is left after a second
CONTACT_MEMORY = 3  # physics steps for which a contact's impulse is remembered

# With solid walls, corners stay in this range: the walls' inner faces, plus the overlap that the
# solver tolerates, so that a block that is held back still touches the wall.
SOLID_RANGE = (7.0 - COLLISION_SLOP, 504.0 + COLLISION_SLOP)

BACKGROUND_COLOR = (255, 255, 255)
GOAL_COLOR = (144, 238, 144)
WALL_COLOR = (211, 211, 211)
AGENT_COLOR = (65, 105, 225)
AGENT_INNER_COLOR = (78, 126, 255)
AGENT_INNER_RADIUS = 11
BLOCK_COLOR = (143, 163, 184)
BLOCK_EDGE_COLOR = (119, 136, 153)
STROKE_RADIUS = 2  # of walls, and of the block's edges
TICK_COLOR = (231, 76, 60)
TICK_OVERHANG = 2.0  # how far a contact's tick reaches past each surface
ACTION_COLOR = (255, 0, 0)
