"""The single env of `pusht/PushTGoal-v0`."""

from envcore import OptionError
from envcore.toolkit.aliases import Info, Observation, OptionDict, ResetResult, Unchecked
from envcore_pusht.shells.env import PushTEnv
from envcore_pusht.simulation.goal_reaching import as_goal
from envcore_pusht.simulation.snapshot import Snapshot
from envcore_pusht.task.array_types import Array

GOAL_ID = "pusht/PushTGoal-v0"


class PushTGoalEnv(PushTEnv):
    """Bring the agent and the block to a goal state, as in stable-worldmodel and DINO-WM.

    ## Actions
    The target's offset from the agent, in units of 100 px. Values beyond ±1 are obeyed.

    ## Observations
    `state` (agent x, y, block x, y, angle, agent velocity x, y) and `proprio` (the agent's four).
    `obs_type="pixels"` adds `pixels`. Info has `goal_state`, `goal_proprio` and `goal`, a picture.

    ## Reward
    Minus the distance between the state and the goal state.

    ## Start
    `reset` takes the options `state` and `goal_state`, of five or seven numbers, or draws them.

    ## End
    Terminated within 20 px and π/9 of the goal. Truncated after 100 steps.

    ## Options
    Those of `PushTEnv`, but for `success_threshold` and `observe_goal`.
    """

    _goal_picture: Array | None = None

    def __init__(self, env_id: str = GOAL_ID, /, **options: Unchecked) -> None:
        super().__init__(env_id, **options)

    def reset(self, *, seed: int | None = None, options: OptionDict | None = None) -> ResetResult:
        """Start an episode with a new goal state."""
        self._goal_picture = None
        return super().reset(seed=seed, options=options)

    def set_state(self, state: Snapshot) -> None:
        """Continue from a snapshot, with the goal state that it holds."""
        super().set_state(state)
        self._goal_picture = None

    def _report(self) -> tuple[Observation, float, Info]:
        obs, reward, info = super()._report()
        if self._goal_picture is None:
            self._goal_picture = self.simulation.goal_pictures(self.simulation.everyone)[0]
        return obs, reward, {**info, "goal": self._goal_picture.copy()}

    # `stable_worldmodel.World` calls these two, by keyword, to start from a dataset.

    def _set_state(self, state: Unchecked) -> None:
        simulation = self.simulation
        simulation.engine.place(simulation.everyone, self._seven("state", state))
        simulation.engine.score(simulation.everyone)

    def _set_goal_state(self, goal_state: Unchecked) -> None:
        self.simulation.scenes["goal_state"] = as_goal(self._seven("goal_state", goal_state))
        self._goal_picture = None

    def _seven(self, name: str, value: Unchecked) -> Array:
        self._require_episode()
        if (states := self.simulation.states(name, value, (5, 7))) is None:
            raise OptionError(f"{name} must be five or seven numbers, not None.")
        return states
