"""How runs that earlier releases stored differ from today's. It loads no task."""

import importlib
from importlib.metadata import entry_points

from envcore import Change
from envcore.toolkit.aliases import OptionDict, OptionMap, Unchecked
from envcore.toolkit.shots import change_of_traced_pictures
from envcore_playground.menagerie import own_copy
from envcore_playground.tasks import ROBOTS_WITH_MESHES_ONLY_SEEN, TASKS, WITHOUT_CONTACTS

_BEFORE_REAL_ROBOTS = ("1.0", "1.1", "1.2", "1.3")


def change_since(release: str, task: Unchecked, options: OptionMap) -> Change | None:
    """Say what has changed for a task with these options. A user's own is taken to be a robot."""
    stock = TASKS.get(task) if isinstance(task, str) else None
    if release not in _BEFORE_REAL_ROBOTS:
        return change_of_traced_pictures(release, options, stock is None or bool(stock.robot))
    sees_pictures = options.get("obs_type", "state") != "state"
    had_no_meshes = stock and stock.robot in ROBOTS_WITH_MESHES_ONLY_SEEN and own_copy() is None
    if sees_pictures and had_no_meshes and release != "1.3":  # which refused to show one
        return Change("its policy was shown a skeleton, and would now see the real robot")
    if sees_pictures and (options.get("randomizer") or options.get("use_domain_randomization")):
        return Change("its pictures showed one model for all envs, and now show each env's own")
    if task == "PandaRobotiqPushCube":
        return Change("a success was missed unless it came in the last repeat of an action")
    reasons, former = [], OptionDict()
    if not (stock and task in WITHOUT_CONTACTS) and _ran_on_mjx_by_default(options):
        reasons.append('it ran on MJX (impl="jax"), and the default is now the C engine')
        former["impl"] = "jax"
    if sees_pictures and "obs_quality" not in options and (stock is None or stock.robot):
        reasons.append("its pictures were OpenGL's, and a robot's are now traced by default")
        former["obs_quality"] = "fast"
    return Change("; ".join(reasons), former) if former else None


def _ran_on_mjx_by_default(options: OptionMap) -> bool:
    if options.get("impl", "auto") != "auto" or "impl" in (options.get("config_overrides") or {}):
        return False
    if options.get("device") is not None:
        return str(options["device"]).lower().startswith(("cpu", "tfrt_cpu"))
    has_accelerators = bool(entry_points(group="jax_plugins"))  # asked first, as JAX loads slowly
    return not has_accelerators or importlib.import_module("jax").default_backend() == "cpu"
