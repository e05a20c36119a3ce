"""The command `envcore check`, which runs the compatibility kit."""

import argparse
from collections import Counter

from envcore._host.declared_options import nest_dotted
from envcore._host.registry import REGISTRY
from envcore.errors import PluginError
from envcore.toolkit.commands import Subcommands, add_command, parse_pairs


def add_to(commands: Subcommands) -> None:
    """Add this command and its flags to the parser."""
    add = add_command(commands, "check", _check).add_argument
    add("name", help="a plugin, or one of its ids")
    add("--option", action="append", default=[], metavar="KEY=VALUE", help="for each env")
    add("--strict", action="store_true", help="fail on advice too")
    add("--timeout", type=float, help="seconds per check (default: 60, or what the plugin asks)")


def _check(args: argparse.Namespace) -> int:
    """Run the compatibility kit on a plugin."""
    from envcore.testing import run_kit

    if args.unfit:
        raise PluginError(
            "\n".join(f"{one.name} ({one.distribution}): {one.problem}" for one in args.unfit)
        )
    counts: Counter[str] = Counter()
    fails = False
    options = parse_pairs(args.option, "--option")
    ids = [one for one in REGISTRY.names("env") if args.name in (one, one.partition("/")[0])]
    for result in run_kit(
        args.name, args.timeout, nest_dotted(ids[0], options) if ids else options
    ):
        print(f"{result.status:<8}{result.subject}: {result.check}", flush=True)
        for label, text in (("seen", result.seen), ("fix", result.remedy)):
            if text:
                print(f"          {label}: {' '.join(text.split())}")
        counts[result.status] += 1
        fails |= result.fails(args.strict)
    print(", ".join(f"{count} {status}" for status, count in counts.items()))
    return int(fails)
