"""Upstream's tasks, listed here so that discovery imports no JAX."""

from typing import NamedTuple


class Task(NamedTuple):
    """What we must know of a task before it is loaded."""

    steps: int  # upstream's episode length, divided by its action repeat
    robot: str | None = None  # its folder in MuJoCo Menagerie

    @property
    def family(self) -> str:
        """Which of upstream's three registries has it."""
        if self.robot is None:
            return "dm_control_suite"
        return "manipulation" if self.robot in _MANIPULATORS else "locomotion"


_MANIPULATORS = ("aloha", "franka_emika_panda", "leap_hand", "tetheria_aero_hand_open")
CUSTOM = "Custom"
DEFAULT_STEPS = 1000  # for a task whose config has no episode_length

TASKS = {
    "AcrobotSwingup": Task(1000),
    "AcrobotSwingupSparse": Task(1000),
    "BallInCup": Task(1000),
    "CartpoleBalance": Task(1000),
    "CartpoleBalanceSparse": Task(1000),
    "CartpoleSwingup": Task(1000),
    "CartpoleSwingupSparse": Task(1000),
    "CheetahRun": Task(1000),
    "FingerSpin": Task(1000),
    "FingerTurnEasy": Task(1000),
    "FingerTurnHard": Task(1000),
    "FishSwim": Task(1000),
    "HopperHop": Task(1000),
    "HopperStand": Task(1000),
    "HumanoidStand": Task(1000),
    "HumanoidWalk": Task(1000),
    "HumanoidRun": Task(1000),
    "PendulumSwingup": Task(1000),
    "PointMass": Task(1000),
    "ReacherEasy": Task(1000),
    "ReacherHard": Task(1000),
    "SwimmerSwimmer6": Task(1000),
    "WalkerRun": Task(1000),
    "WalkerStand": Task(1000),
    "WalkerWalk": Task(1000),
    "ApolloJoystickFlatTerrain": Task(1000, "apptronik_apollo"),
    "BarkourJoystick": Task(1000, "google_barkour_vb"),
    "BerkeleyHumanoidJoystickFlatTerrain": Task(1000, "berkeley_humanoid"),
    "BerkeleyHumanoidJoystickRoughTerrain": Task(1000, "berkeley_humanoid"),
    "G1JoystickFlatTerrain": Task(1000, "unitree_g1"),
    "G1JoystickRoughTerrain": Task(1000, "unitree_g1"),
    "Go1JoystickFlatTerrain": Task(1000, "unitree_go1"),
    "Go1JoystickRoughTerrain": Task(1000, "unitree_go1"),
    "Go1Getup": Task(300, "unitree_go1"),
    "Go1Handstand": Task(500, "unitree_go1"),
    "Go1Footstand": Task(500, "unitree_go1"),
    "H1InplaceGaitTracking": Task(1000, "unitree_h1"),
    "H1JoystickGaitTracking": Task(1000, "unitree_h1"),
    "Op3Joystick": Task(1000, "robotis_op3"),
    "SpotFlatTerrainJoystick": Task(1000, "boston_dynamics_spot"),
    "SpotGetup": Task(300, "boston_dynamics_spot"),
    "SpotJoystickGaitTracking": Task(1000, "boston_dynamics_spot"),
    "T1JoystickFlatTerrain": Task(1000, "booster_t1"),
    "T1JoystickRoughTerrain": Task(1000, "booster_t1"),
    "AlohaHandOver": Task(250, "aloha"),
    "AlohaSinglePegInsertion": Task(500, "aloha"),
    "PandaPickCube": Task(150, "franka_emika_panda"),
    "PandaPickCubeOrientation": Task(150, "franka_emika_panda"),
    "PandaPickCubeCartesian": Task(200, "franka_emika_panda"),
    "PandaOpenCabinet": Task(150, "franka_emika_panda"),
    "PandaRobotiqPushCube": Task(750, "franka_emika_panda"),
    "LeapCubeReorient": Task(1000, "leap_hand"),
    "LeapCubeRotateZAxis": Task(500, "leap_hand"),
    "AeroCubeRotateZAxis": Task(500, "tetheria_aero_hand_open"),
}

HUMANOIDS = tuple(
    f"{robot}Joystick{terrain}Terrain" for robot in ("G1", "T1") for terrain in ("Flat", "Rough")
)

# These have no contacts, and so stay on MJX by default. A test checks the list against the models.
WITHOUT_CONTACTS = tuple(
    name
    for name in TASKS
    if name.startswith(
        ("Acrobot", "Cartpole", "Fish", "Pendulum", "PointMass", "Reacher", "Swimmer")
    )
)

# Playground ships these robots' model files, and their physics does not depend on their meshes.
ROBOTS_WITH_MESHES_ONLY_SEEN = (
    "aloha",
    "apptronik_apollo",
    "berkeley_humanoid",
    "booster_t1",
    "boston_dynamics_spot",
    "leap_hand",
    "robotis_op3",
    "tetheria_aero_hand_open",
    "unitree_g1",
    "unitree_go1",
    "unitree_h1",
)
