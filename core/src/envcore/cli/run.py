"""`envcore run`."""

import argparse
import json

from envcore.cli.output import foreign_output
from envcore.cli.values import parse_pairs, parse_wrapper
from envcore.toolkit.commands import Subcommands, add_command, print_table


def add_to(commands: Subcommands) -> None:
    add = add_command(commands, "run", _run).add_argument
    add("id", help="an id from `envcore list`, or any Gymnasium id")
    add("--policy", default="random", help="random (default), module:name or file.py:name")
    add("--episodes", type=int, help="default: 10, or --num-envs if that is more")
    add("--seed", type=int, default=0, help="episode i uses seed + i (default: 0)")
    add("--num-envs", type=int, help="envs per batch (default: up to 16)")
    add(
        "--option", action="append", default=[], metavar="KEY=VALUE", help="for the env; repeatable"
    )
    add("--policy-option", action="append", default=[], metavar="KEY=VALUE", help="for the factory")
    add("--wrap", action="append", nargs="+", default=[], metavar=("NAME", "KEY=VALUE"))
    add("--obs-steps", type=int, default=1, help="observations that the policy sees at once")
    add("--action-steps", type=int, default=1, help="actions taken from each of its answers")
    add("--video", metavar="FILE", help="the first episode, as .gif or .mp4")
    add("--out", metavar="DIR", help="write results here, or go on with those that are here")
    add("--videos", type=int, default=0, metavar="N", help="film the first N episodes into --out")
    add("--ray", metavar="ADDRESS", help="run on Ray: local, or a cluster's host:port")
    add("--workers", type=int, help="batches that run at once on Ray (default: its CPUs)")
    add("--json", action="store_true", help="print the summary as JSON")


def _run(args: argparse.Namespace) -> None:
    """Run a policy on an env, and print its scores."""
    from envcore.evaluation.evaluate import DEFAULT_EPISODES, evaluate

    default_episodes = max(DEFAULT_EPISODES, args.num_envs or 0)
    with foreign_output():
        result = evaluate(
            args.id,
            args.policy,
            episodes=default_episodes if args.episodes is None else args.episodes,
            seed=args.seed,
            num_envs=args.num_envs,
            options=parse_pairs(args.option, "--option"),
            policy_options=parse_pairs(args.policy_option, "--policy-option"),
            wrappers=[parse_wrapper(words) for words in args.wrap],
            obs_steps=args.obs_steps,
            action_steps=args.action_steps,
            video=args.video,
            out=args.out,
            videos=args.videos,
            ray=args.ray,
            workers=args.workers,
            progress=True,
        )
    if args.json:
        print(json.dumps(result.summary, indent=2))
        return
    from envcore.evaluation.summary import metric_rows

    print(f"{args.id}, policy {args.policy}: {len(result.episodes)} episodes from seed {args.seed}")
    print_table(metric_rows(result.summary))
    if result.steps_per_second:
        print(f"speed: {result.steps_per_second:,.0f} steps/s, start-up included")
    for path in filter(None, (args.video, args.out)):
        print(f"wrote: {path}")
