"""The `envcore-policies` command."""

import argparse
import contextlib
from collections.abc import Sequence

import envcore
from envcore.options import require_int
from envcore.toolkit.atomic import check_writable, user_path
from envcore.toolkit.commands import add_command, dispatch, parse_env_options, parse_pairs
from envcore_policies import wire
from envcore_policies.brax_checkpoint import BraxCheckpoint, find_step


def _export(args: argparse.Namespace) -> None:
    """Write the policy of a checkpoint of Brax's PPO or SAC as ONNX, with its normalisation."""
    from envcore_policies.brax_export import export

    folder = user_path(args.checkpoint)
    if not folder.is_dir() or (step := find_step(folder)) is None:
        raise envcore.PolicyError(
            f"{args.checkpoint} is not a checkpoint of Brax's. Name a step's folder, or the folder "
            "of them."
        )
    if not args.file.lower().endswith(".onnx"):
        raise envcore.OptionError(f"Cannot write {args.file}: its name must end in .onnx.")
    check_writable(args.file)
    export(BraxCheckpoint(step).network, args.file)
    print(f"Wrote {args.file}, from {step}")


def _serve(args: argparse.Namespace) -> None:
    """Serve a policy over openpi's WebSocket protocol, so that it can live in another Python."""
    from envcore_policies.server import ServedPolicy, Service

    port, key = require_int("--port", args.port, 0, 65535), wire.key_from(args.key_variable)
    if args.action_steps is not None:
        require_int("--action-steps", args.action_steps, 1, 1000)
    options = parse_env_options(args.env, args.option)
    policy_options = parse_pairs(args.policy_option, "--policy-option")
    if not (key or wire.is_loopback(args.host)):
        raise envcore.OptionError(
            f"Anyone who reaches {args.host!r} could use this policy. Set {wire.KEY_VARIABLE} to a "
            "key that clients must give, or leave out --host."
        )
    with (
        envcore.open_policy(args.policy) as factory,
        contextlib.closing(envcore.make_vec(args.env, 1, **options)) as envs,
    ):
        policy = ServedPolicy(factory, envs, policy_options, args.action_steps)
        Service(policy, envs, key).run(args.host, port)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    parser = argparse.ArgumentParser(prog="envcore-policies")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    add = add_command(commands, "export", _export).add_argument
    add("checkpoint", help="a step's folder, or the folder of them for the latest")
    add("file", help="the .onnx file to write")
    add = add_command(commands, "serve", _serve).add_argument
    add("policy", help="anything that envcore run takes as --policy")
    add("--env", required=True, metavar="ID", help="the env whose spaces the policy has")
    add("--option", action="append", default=[], metavar="KEY=VALUE", help="for the env")
    add("--policy-option", action="append", default=[], metavar="KEY=VALUE", help="for the factory")
    add("--action-steps", type=int, help="for a factory that asks how many actions to give")
    add("--host", default="127.0.0.1", help="default: 127.0.0.1")
    add("--port", type=int, default=8000, help="default: 8000; 0 takes a free one")
    add(
        "--key-variable",
        help=f"holds the key that clients must give (default: {wire.KEY_VARIABLE})",
    )
    return dispatch(parser, argv)
