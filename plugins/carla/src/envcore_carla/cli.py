"""The `envcore-carla` command."""

import argparse
import contextlib
import os
import sys
from collections.abc import Sequence

from envcore.options import require_int, require_number
from envcore.toolkit.commands import add_command, dispatch, parse_value
from envcore_carla.config import DEFAULT_PORT, CarlaConfig


def _standin(args: argparse.Namespace) -> None:
    """Run a small driving simulator that speaks CaRL's protocol. It is not CARLA."""
    parent = None if args.outlive_parent else args.managed_by or os.getppid()

    from envcore_carla.addresses import Address
    from envcore_carla.standin.server import Orphaned, Server

    port = require_int("--port", args.port, minimum=0)
    address = Address(args.endpoint) if args.endpoint else Address.in_folder(args.comm_dir, port)
    server = Server(
        address,
        Address.in_folder(args.comm_dir, port, "conf_lock") if args.receive_config else None,
        CarlaConfig.of(parse_value(args.config)),
        require_int("--seed", args.seed, minimum=0),
        step_seconds=require_number("--step-seconds", args.step_seconds, 0),
        counts_frames=not args.eight_parts,
        parent=parent,
        seeds=sys.stdin.fileno() if args.managed_by and address.path else None,
    )
    if not args.managed_by:
        print(f"The stand-in is waiting for a trainer on {address}", file=sys.stderr, flush=True)
    with contextlib.suppress(Orphaned):
        server.serve()
    if args.managed_by and address.path:  # its trainer was killed, and could not tidy up
        with contextlib.suppress(OSError):
            address.path.unlink(missing_ok=True)
            address.path.parent.rmdir()


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    parser = argparse.ArgumentParser(prog="envcore-carla")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    add = add_command(commands, "standin", _standin).add_argument
    add("--port", type=int, default=DEFAULT_PORT, help="names the socket file (default: 5555)")
    add("--comm-dir", default="comm_files", help="the folder of socket files")
    add("--endpoint", help="a full ZeroMQ address, in place of --port and --comm-dir")
    add("--seed", type=int, default=0, help="of its routes (default: 0)")
    add("--config", default="{}", metavar="JSON", help="CaRL's fields, or a config.json")
    add("--receive-config", action="store_true", help="wait for a config first, as CaRL does")
    add("--step-seconds", type=float, default=0.0, help="take at least this long over a step")
    add("--eight-parts", action="store_true", help="send no frame count, as older simulators")
    add("--outlive-parent", action="store_true", help="keep running if the starting process ends")
    add("--managed-by", type=int, help=argparse.SUPPRESS)
    return dispatch(parser, argv)
