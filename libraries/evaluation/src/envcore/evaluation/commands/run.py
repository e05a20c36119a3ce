"""The command `envcore run`, which scores a policy or runs a sweep."""

import argparse
import contextlib
import json
import sys
from collections.abc import Iterator

from envcore.errors import OptionError, SimulatorError
from envcore.evaluation.commands.compare import show_comparison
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
    *("policy", "seed", "num_envs", "obs_steps", "action_steps", "latency_steps", "max_steps"),
    *("record", "videos", "ray", "workers", "unseeded", "resume_unchecked"),
)


def add_to(commands: Subcommands) -> None:
    """Add this command and its flags to the parser."""
    add = add_command(commands, "run", _run).add_argument
    add("id", help="an id from `envcore list`, or any Gymnasium id")
    add(
        "--policy",
        default="random",
        help="random (default), module:name, file.py:name, a checkpoint, or ws://host:port",
    )
    add("--episodes", type=int, help="default: 32, or --num-envs if that is more")
    add("--seed", type=int, default=0, help="episode i uses seed + i (default: 0)")
    add("--num-envs", type=int, help="envs per batch (default: up to 16)")
    add(
        "--option", action="append", default=[], metavar="KEY=VALUE", help="for the env; repeatable"
    )
    add("--policy-option", action="append", default=[], metavar="KEY=VALUE", help="for the factory")
    add(
        "--wrap",
        action="append",
        nargs="+",
        default=[],
        metavar=("NAME", "KEY=VALUE"),
        help="a plugin's wrapper, or file.py:Name; it is given the batch",
    )
    add("--obs-steps", type=int, default=1, help="observations that the policy sees at once")
    add("--action-steps", type=int, default=1, help="actions taken from each of its answers")
    add("--latency-steps", type=int, default=0, help="steps by which the policy lags")
    add("--max-steps", type=int, help="end an episode after this many steps")
    add(
        "--record",
        action="append",
        default=[],
        metavar="KEY",
        help="of info: keep its last, best, mean and sum",
    )
    add("--unseeded", action="store_true", help="score an env that ignores its seed, on one env")
    add("--sweep", action="append", metavar="option.KEY=A,B", help="or policy.KEY=A,B; repeatable")
    add("--metric", help="what a sweep's runs are compared by, as for `envcore compare`")
    add("--video", metavar="FILE", help="the first episode, as .gif or .mp4")
    add("--out", metavar="DIR", help="write results here, or go on with those that are here")
    add(
        "--resume-unchecked",
        action="store_true",
        help="go on even if --out may hold another experiment",
    )
    add("--videos", type=int, default=0, metavar="N", help="film the first and worst N into --out")
    add("--ray", metavar="ADDRESS", help="run on Ray: local, or a cluster's host:port")
    add("--workers", type=int, help="batches that run at once on Ray (default: its CPUs)")
    add("--json", action="store_true", help="print the summary, or a sweep's comparison, as JSON")


def _run(args: argparse.Namespace) -> None:
    """Run a policy on an env, and print its scores."""
    from envcore.evaluation.evaluate import DEFAULT_EPISODES
    from envcore.evaluation.running.loading import text_options

    default_episodes = max(DEFAULT_EPISODES, args.num_envs or 0)
    arguments = {
        **{name: getattr(args, name) for name in _PASSED_ON},
        "episodes": default_episodes if args.episodes is None else args.episodes,
        "options": parse_pairs(args.option, "--option"),
        "policy_options": parse_pairs(
            args.policy_option, "--policy-option", text_options(args.policy)
        ),
        "wrappers": [(name, parse_pairs(pairs, f"--wrap {name}")) for name, *pairs in args.wrap],
        "progress": True,
    }
    if args.metric and not args.sweep:
        raise OptionError("--metric is for the comparison that ends a --sweep.")
    (_sweep if args.sweep else _single)(args, arguments)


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
    from envcore.evaluation.storing.summary import metric_rows, remarks

    with _running_envs():
        arguments["options"] = nest_dotted(args.id, arguments["options"])
        result = evaluate(args.id, video=args.video, out=args.out, **arguments)
    reused = [f"reused: {result.reused} episodes from {args.out}"] if result.reused else []
    if args.json:
        for line in reused:
            print(line, file=sys.stderr)
        print(json.dumps(result.summary, indent=2))
        return
    policy = result.summary["policy"]
    print(f"{args.id}, policy {policy}: {len(result.episodes)} episodes from seed {args.seed}")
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

    axes = [parse_axis(text, text_options(args.policy)) for text in args.sweep]
    if args.out is None or args.video:
        raise OptionError("--sweep needs --out DIR, and films with --videos N, not --video.")
    out = user_path(args.out)
    with _running_envs():
        sweep = Sweep(args.id, axes, out, args.metric, arguments)
    with sweep:
        with _running_envs():
            for name, result in sweep.run():
                counts = f"{name}: {len(result.episodes)} episodes, {result.reused} reused."
                print(counts, *remarks(result.summary), file=sys.stderr)
        show_comparison([out], args.metric, "json" if args.json else None, out / "comparison.html")
