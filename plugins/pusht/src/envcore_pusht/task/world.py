"""The constants and defaults of Push-T, which both engines read. Lengths are pixels, y is down."""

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
LARGEST_AGENT_RADIUS = 30
RELATIVE_REACH = 100.0  # how far from the agent a relative action of 1 puts its target

BLOCK_HOME = (256.0, 300.0)
BLOCK_MASS = 1.0

GOAL_POSE = (256.0, 256.0, math.pi / 4)
SUCCESS_COVERAGE = 0.95
EPISODE_STEPS = 300

# PushTGoal
GOAL_EPISODE_STEPS = 100
GOAL_DISTANCE = 20.0  # of the agent's and the block's positions together
GOAL_ANGLE = math.pi / 9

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

FLOOR_RANGE = (7.0, 504.0)  # between the walls' inner faces
# With solid walls, corners stay in this range: the walls' inner faces, plus the overlap that the
# solver tolerates, so that a block that is held back still touches the wall.
SOLID_RANGE = (FLOOR_RANGE[0] - COLLISION_SLOP, FLOOR_RANGE[1] + COLLISION_SLOP)

BACKGROUND_COLOR = (255, 255, 255)
GOAL_COLOR = (144, 238, 144)
WALL_COLOR = (211, 211, 211)
AGENT_COLOR = (65, 105, 225)
AGENT_RIM = 4
BLOCK_EDGE_COLOR = (119, 136, 153)
FILL_BRIGHTNESS = 1.2  # of the agent's and the block's insides, against their edges
STROKE_RADIUS = 2  # of walls, and of the block's edges
TICK_COLOR = (231, 76, 60)
TICK_OVERHANG = 2.0  # how far a contact's tick reaches past each surface
ACTION_COLOR = (255, 0, 0)

BLOCK_COG = (0.0, 45.0)  # of the default block; the engines read `shapes`
