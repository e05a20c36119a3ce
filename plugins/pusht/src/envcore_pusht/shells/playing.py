"""Episodes in a window, driven with the mouse and three keys."""

from collections.abc import Callable

from envcore import SetupError
from envcore_pusht.shells.env import PushTEnv
from envcore_pusht.shells.teleop import TeleopAgent
from envcore_pusht.task.array_types import Array


def require_display(env: PushTEnv) -> None:
    """Raise `SetupError` unless a person could see the env's window."""
    if not env.window.visible:
        raise SetupError(
            "No display is available, and playing needs a window. Run this on a desktop, or set "
            "DISPLAY (over ssh, connect with -X)."
        )


def play(
    env: PushTEnv, next_seed: Callable[[], int], on_success: Callable[[int, list[Array]], None]
) -> None:
    """Run episodes until Q is pressed or the window is closed. R retries, and Space pauses."""
    require_display(env)
    pygame, agent = env.window.pygame, TeleopAgent(env)
    actions: list[Array] | None = None
    paused = False
    while True:
        if actions is None:
            actions, seed = [], next_seed()
            env.reset(seed=seed)
        for event in pygame.event.get():
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key == pygame.K_q:
                return
            if key == pygame.K_r:
                actions = None
            paused ^= key == pygame.K_SPACE
        state = "paused" if paused else "R retries, Space pauses, Q quits"
        env.window.title = f"Push-T, seed {seed}: {state}"
        if actions is None or paused or (action := agent.act()) is None:
            env.show()
            continue
        actions.append(action)
        if env.step(action)[4]["is_success"]:
            on_success(seed, actions)
            actions = None
