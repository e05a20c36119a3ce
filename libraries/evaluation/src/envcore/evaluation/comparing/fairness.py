"""Finds how the envs of stored runs differ, and refuses a group of unlike runs."""

from collections.abc import Collection, Iterator

from envcore.errors import DataError
from envcore.evaluation.comparing.contenders import Contender, Run
from envcore.evaluation.storing.changes import changes_since, wrappers_in
from envcore.evaluation.storing.identity import ENV_CODE, ENV_IMPORTS
from envcore.evaluation.storing.stored_run import ran_side_by_side
from envcore.toolkit.aliases import JsonObject

_ENV_SETTINGS = ("env_id", "max_steps", "latency_steps", "action_delay", "reward", "unseeded")
_ENV_DIGESTS = (
    "the file of the option",
    "the file of the reset option",
    "the source of wrapper",
    "the file of wrapper",
    "the source of the env's",
    "the env's model",
    "the env's system",
)
_NO_EFFECT = ("num_threads", "num_workers", "vectorization_mode")  # no score depends on these
_STATISTICS = ("stats", "normalizer")  # a wrapper's options that belong to the policy's training


def require_like_runs(group: Contender) -> None:
    """Refuse a group whose runs differ in their env, since its mean would be of no one task."""
    first, *others = group.runs
    for run in others:
        usual, own = _env_of(first), _env_of(run)
        _add_shared(usual, own, _backend_of(first), _backend_of(run))
        if unequal := _listed(usual, own):
            raise DataError(
                f"The group {group.name!r} pools runs with different env settings: in {run.path}, "
                f"{unequal}, as in {first.path}. A group is for one task's training seeds or "
                "checkpoints. Give these runs one by one, or run several tasks as a suite."
            )


def caveats(contender: Contender, first: Contender) -> Iterator[str]:
    """Yield what a reader must know to compare a contender's score with the first one's."""
    usual, are_single = first.runs[0], len(first.runs) == len(contender.runs) == 1
    for run in contender.runs:
        theirs, own = (_env_of(one, contender.swept, are_single) for one in (usual, run))
        if theirs["env_id"] == own["env_id"]:
            _add_shared(theirs, own, *(_code_of(one, contender.swept) for one in (usual, run)))
        if unequal := _listed(theirs, own):
            yield f"The env settings of {run.path} differ from those of {usual.path}: {unequal}."
        if warning := run.settings.get("policy_warning"):
            yield f"{run.path}: {warning}"
        is_of_server = "://" in str(run.settings.get("policy"))
        if is_of_server and run.settings["format_version"] < 4 and ran_side_by_side(run.settings):
            yield (
                f"{run.path}: an earlier release ran its episodes side by side on one server. If "
                "that server remembers, its scores are wrong."
            )


def _add_shared(
    usual: JsonObject, own: JsonObject, of_usual: JsonObject, of_own: JsonObject
) -> None:
    """Add to two runs' settings the facts that are known of both."""
    for name in (name for name in of_usual if name in of_own):
        usual[name], own[name] = of_usual[name], of_own[name]


def _listed(usual: JsonObject, own: JsonObject) -> str:
    return "; ".join(
        f"{name} is {own.get(name, 'unset')}, not {usual.get(name, 'unset')}"
        for name in {**usual, **own}
        if usual.get(name) != own.get(name)
    )


def _env_of(run: Run, swept: Collection[str] = (), with_statistics: bool = False) -> JsonObject:
    """Collect the settings that define a run's env, apart from the swept options."""
    settings = run.settings
    env = {name: settings.get(name) for name in _ENV_SETTINGS if name not in swept}
    options = dict(settings.get("options") or {})
    for change in changes_since(settings):
        options |= change.former_options
        if not change.former_options:
            env["what an earlier release did"] = f"that {change.reason}"
    for name, _, inner in (key.partition(".") for key in swept):
        if isinstance(options.get(name), dict):
            options[name] = {key: value for key, value in options[name].items() if key != inner}
    skipped = {*swept, *_NO_EFFECT, *(() if with_statistics else _STATISTICS)}
    env |= {f"option {name}": value for name, value in options.items() if name not in skipped}
    for name, value in settings.get("reset_options", {}).items():
        if name not in swept:
            env[f"reset option {name}"] = value
    env["wrappers"] = [
        [name, {key: value for key, value in given.items() if key not in skipped}]
        for name, given in wrappers_in(settings)
    ]
    for label, digest in (settings.get("digests") or {}).items():
        is_swept = (swept and "the env's" in label) or label.rpartition(" ")[2] in skipped
        if label.startswith(_ENV_DIGESTS) and not is_swept:
            env[label] = digest[:8]
    return env


def _code_of(run: Run, swept: Collection[str]) -> JsonObject:
    """Collect what is known of the simulator's code. Another version may well behave alike."""
    settings = run.settings
    code = {
        f"the version of {name}": settings["versions"][name]
        for name in settings.get("simulators", ())
        if name in settings["versions"]
    }
    for name, version in settings.get("worker_versions", {}).items():
        code[f"the workers' version of {name}"] = version
    if digest := settings.get("hints", {}).get(ENV_CODE):
        code[ENV_CODE] = digest[:8]
    backend = _backend_of(run)
    if swept:  # which may have chosen it
        backend.pop("the engine", None)
    return code | backend


def _backend_of(run: Run) -> JsonObject:
    """Collect what a run found out as it played, as far as it did."""
    settings = run.settings
    has_successes = "success" in run.names
    found = {
        "the engine": settings.get("engine"),
        "the step at which success counts": has_successes and settings.get("success_rule"),
    }
    found |= {f"the env's {name}": one[:8] for name, one in settings.get("worker_code", {}).items()}
    found[ENV_IMPORTS] = settings.get("hints", {}).get(ENV_IMPORTS, "")[:8]
    return {name: value for name, value in found.items() if value}
