"""The command `envcore run`, which scores a policy: once, over a sweep, or on a suite."""

import argparse
import contextlib
import json
import sys
from collections.abc import Iterator

from envcore.errors import OptionError, SimulatorError
from envcore.evaluation.commands.compare import print_result, show_comparison
from envcore.toolkit.aliases import OptionDict
from envcore.toolkit.atomic import user_path
from envcore.toolkit.commands import (
    Subcommands,
    add_command,
    foreign_output,
    nest_dotted,
    parse_pairs,
    print_table,
)

_PASSED_ON = (
    *("seed", "num_envs", "max_steps", "record", "videos", "trajectories", "trajectory_pictures"),
    *("ray", "workers", "success", "unseeded", "resume_unchecked"),
)
# These may be swept, so they have a value only where they are given.
_SWEEPABLE = ("policy", "obs_steps", "action_steps", "latency_steps", "action_delay")


def add_to(commands: Subcommands) -> None:
    """Add this command and its flags to the parser."""
    add = add_command(commands, "run", _run).add_argument
    add(
        "ids",
        nargs="+",
        metavar="ID",
        help="any id. Several, a pattern (metaworld/*) or a group (metaworld/@MT10) make a suite",
    )
    add(
        "--policy",
        help="random (default), module:name, file.py:name, a checkpoint, or ws://host:port",
    )
    add("--episodes", type=int, help="how many to score (default: 32, or --num-envs if more)")
    add("--seed", type=int, default=0, help="episode i uses seed + i (default: 0)")
    add("--num-envs", type=int, help="episodes that run at once (default: up to 16)")
    add(
        "--option",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an option of the env; may be repeated",
    )
    add(
        "--reset-option",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an option passed to every reset",
    )
    add(
        "--policy-option",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an option of the policy or its checkpoint",
    )
    add(
        "--wrap",
        action="append",
        nargs="+",
        default=[],
        metavar=("NAME", "KEY=VALUE"),
        help="a vector wrapper: a plugin's, or file.py:Name",
    )
    add("--obs-steps", type=int, help="how many past observations the policy sees")
    add("--action-steps", type=int, help="how many actions of each chunk are taken")
    add("--latency-steps", type=int, help="delay observations, for a policy that gives chunks")
    add("--action-delay", type=int, metavar="N", help="apply each action N steps late")
    add("--max-steps", type=int, help="end an episode after this many steps")
    add(
        "--record",
        action="append",
        default=[],
        metavar="KEY",
        help="record info[KEY] for each episode: its last, highest, mean and total",
    )
    add(
        "--success",
        choices=("any", "last"),
        help="count success at any step, or at the last (default: as the env's benchmark does)",
    )
    add("--unseeded", action="store_true", help="score an env that ignores its seed, on one env")
    add(
        "--sweep",
        action="append",
        metavar="WHAT=A,B",
        help="run once for each value of option.KEY, reset.KEY, policy.KEY, wrap.NAME.KEY, policy, "
        "or a flag such as action_delay",
    )
    add(
        "--tasks",
        action="append",
        metavar="WHAT=A,B",
        help="option.KEY or reset.KEY: make a suite, with a task for each value",
    )
    add("--metric", help="what a sweep's or a suite's table shows, as for `envcore compare`")
    add("--video", metavar="FILE", help="save the first episode as .gif or .mp4")
    add("--out", metavar="DIR", help="write results here, or resume the run that is here")
    add(
        "--resume-unchecked",
        action="store_true",
        help="resume even if the policy or the env may have changed",
    )
    add(
        "--videos",
        type=int,
        default=0,
        metavar="N",
        help="save videos of the first N and worst N in --out",
    )
    add("--trajectories", action="store_true", help="store each episode's steps in --out")
    add("--trajectory-pictures", action="store_true", help="the same, with image observations too")
    add("--ray", metavar="ADDRESS", help="run on Ray: local, or a cluster's host:port")
    add("--workers", type=int, help="Ray tasks that run at once (default: its CPUs)")
    add("--json", action="store_true", help="print the summary, or the table, as JSON")


def _run(args: argparse.Namespace) -> None:
    """Run a policy on one or more envs, and print its scores."""
    from envcore.evaluation.evaluate import DEFAULT_EPISODES
    from envcore.evaluation.selecting import is_selection

    default_episodes = max(DEFAULT_EPISODES, args.num_envs or 0)
    arguments = {
        **{name: getattr(args, name) for name in _PASSED_ON},
        **{name: getattr(args, name) for name in _SWEEPABLE if getattr(args, name) is not None},
        "episodes": default_episodes if args.episodes is None else args.episodes,
        "options": parse_pairs(args.option, "--option"),
        "reset_options": parse_pairs(args.reset_option, "--reset-option"),
        "wrappers": [(name, parse_pairs(pairs, f"--wrap {name}")) for name, *pairs in args.wrap],
    }
    is_suite = len(args.ids) > 1 or is_selection(args.ids[0]) or args.tasks
    if len(args.tasks or ()) > 1:
        raise OptionError("--tasks is given once, with all its values: --tasks reset.KEY=A,B.")
    if is_suite and args.sweep:
        raise OptionError("--sweep takes one task. For a suite, run each value into its own --out.")
    if args.metric and not (args.sweep or is_suite):
        raise OptionError("--metric is for the table that ends a --sweep or a suite.")
    (_suite if is_suite else _sweep if args.sweep else _single)(args, arguments)


def _policy_options(args: argparse.Namespace, policy: str | None) -> OptionDict:
    from envcore.evaluation.running.loading import text_options

    return parse_pairs(args.policy_option, "--policy-option", text_options(policy or "random"))


@contextlib.contextmanager
def _running_envs() -> Iterator[None]:
    """Turn an error that an env raises in the block into one message, with its place and seeds."""
    from envcore.evaluation.running.faults import ENV_NOTE
    from envcore.toolkit.definitions import explain

    try:
        with foreign_output():
            yield
    except Exception as error:
        notes = [note for note in getattr(error, "__notes__", ()) if note.startswith(ENV_NOTE)]
        if not notes:
            raise
        raise SimulatorError(f"{explain(error)}\n{notes[0]}") from error


def _single(args: argparse.Namespace, arguments: OptionDict) -> None:
    from envcore.evaluation.evaluate import evaluate
    from envcore.evaluation.running.loading import named_for, short_name
    from envcore.evaluation.storing.summary import metric_rows, remarks

    (env_id,) = args.ids
    with _running_envs():
        arguments["options"] = nest_dotted(env_id, arguments["options"])
        arguments["policy_options"] = _policy_options(args, args.policy)
        if args.policy:
            arguments["policy"] = named_for(args.policy, short_name(env_id))
        result = evaluate(env_id, video=args.video, out=args.out, progress=True, **arguments)
    reused = [f"reused: {result.reused} episodes from {args.out}"] if result.reused else []
    if args.json:
        for line in reused:
            print(line, file=sys.stderr)
        print(json.dumps(result.summary, indent=2))
        return
    policy = result.summary["policy"]
    print(f"{env_id}, policy {policy}: {len(result.episodes)} episodes from seed {args.seed}")
    print_table(metric_rows(result.summary))
    for line in (*remarks(result.summary), *reused):
        print(line)
    if result.steps_per_second:
        print(f"speed: {result.steps_per_second:,.0f} steps/s")
    for path in filter(None, (args.video, args.out)):
        print(f"wrote: {path}")


def _sweep(args: argparse.Namespace, arguments: OptionDict) -> None:
    from envcore.evaluation.grid import parse_axis
    from envcore.evaluation.running.loading import text_options
    from envcore.evaluation.storing.summary import remarks
    from envcore.evaluation.sweep import Sweep

    with foreign_output():
        axes = [parse_axis(text) for text in args.sweep]
    if args.out is None or args.video:
        raise OptionError("--sweep needs --out DIR, and takes --videos N, not --video.")
    out, policy = user_path(args.out), args.policy
    policy = next((axis.values[0] for axis in axes if axis.target == "policy"), policy)
    arguments |= {"policy_options": _policy_options(args, policy), "progress": True}
    with _running_envs():
        sweep = Sweep(
            args.ids[0], axes, out, args.metric, arguments, text_options(policy or "random")
        )
    with sweep.held():
        with _running_envs():
            for name, result in sweep.run():
                counts = f"{name}: {len(result.episodes)} episodes, {result.reused} reused."
                print(counts, *remarks(result.summary), file=sys.stderr)
        show_comparison([out], args.metric, "json" if args.json else None, out / "comparison.html")


def _suite(args: argparse.Namespace, arguments: OptionDict) -> None:
    from envcore.evaluation.grid import parse_tasks
    from envcore.evaluation.storing.summary import remarks
    from envcore.evaluation.suite import Suite

    def arguments_for(env_id: str) -> OptionDict:
        return {**arguments, "options": nest_dotted(env_id, arguments["options"])}

    arguments |= {"policy_options": _policy_options(args, args.policy), "video": args.video}
    with foreign_output():
        tasks = parse_tasks(args.tasks[0]) if args.tasks else None
        result = Suite(args.ids, arguments_for, args.out, args.metric, tasks).run(progress=True)
    for env_id, task in result.tasks.items():
        for remark in remarks(task.summary):
            print(f"{env_id}: {remark}", file=sys.stderr)
    if reused := sum(task.reused for task in result.tasks.values()):
        print(f"reused: {reused} episodes from {args.out}", file=sys.stderr)
    print_result(result.summary, "json" if args.json else None)
    if args.out and not args.json:
        print(f"wrote: {args.out}")
