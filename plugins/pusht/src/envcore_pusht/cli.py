"""The `envcore-pusht` command. Each subcommand imports only what it needs."""

import argparse
import contextlib
import itertools
from collections.abc import Sequence
from typing import Any

from envcore import DataError, OptionError
from envcore.options import require_int, require_positive
from envcore.toolkit.atomic import atomic_file
from envcore.toolkit.commands import add_command, dispatch
from envcore.toolkit.progress import progress_bar
from envcore.toolkit.video import video_writer
from envcore_pusht.task import world


def _replay(args: argparse.Namespace) -> None:
    """Replay a store as one batch, and compare it with the stored positions."""
    from envcore_pusht.data.reading import load_demos
    from envcore_pusht.data.replay import TOLERANCE, replay

    demos = load_demos(args.path)
    with (
        video_writer(args.video, world.CONTROL_RATE)
        if args.video
        else contextlib.nullcontext() as add_frame
    ):
        result = replay(demos, args.engine, add_frame)
    print(f"followed:      {result.followed.sum()} of {len(demos)} episodes, within {TOLERANCE} px")
    for index in (~result.followed).nonzero()[0][:10]:
        print(f"               episode {index} is off by up to {result.errors[index]:.3g} px")
    print(f"mean score:    {result.scores.mean():.4f} (each episode's best reward)")
    print(f"mean coverage: {result.coverages.mean():.4f} (each episode's best)")
    print(f"speed:         {result.steps_per_second:,.0f} steps/s over {demos.steps:,} steps")


def _inspect(args: argparse.Namespace) -> None:
    """Check a store, and print what it holds."""
    from PIL import Image

    from envcore_pusht.data.pictures import contact_sheet
    from envcore_pusht.data.reading import load_demos

    if args.sheet and not args.sheet.lower().endswith(".png"):
        raise OptionError(f"Cannot write the sheet {args.sheet}: its name must end in .png.")
    demos = load_demos(args.path)
    for name in demos.shapes:
        demos.check(name)
    print(f"episodes: {len(demos)}\nsteps:    {demos.steps:,}")
    if len(demos):
        lengths = demos.lengths
        print(f"lengths:  {lengths.min()} to {lengths.max()}, mean {lengths.mean():.1f}")
    print(f"source:   {demos.source or 'not stated'}, from seed {demos.first_seed}")
    for name, shape in demos.shapes.items():
        print(f"data/{name:<11}{demos.read(name, 0, 0).dtype} {(demos.steps, *shape)}")
    if args.sheet:
        if not len(demos):
            raise DataError(f"{args.path} holds no episodes to put on a sheet.")
        with atomic_file(args.sheet) as draft:
            Image.fromarray(contact_sheet(demos)).save(draft, "PNG")


def _rerender(args: argparse.Namespace) -> None:
    """Write a copy of a store with images of another size."""
    from envcore_pusht.data.pictures import rerender
    from envcore_pusht.data.reading import load_demos

    demos = load_demos(args.path)
    with progress_bar(demos.steps, "frame") as bar:
        rerender(demos, args.out, args.size, bar.update)
    print(f"Wrote {demos.steps:,} frames of {args.size} px to {args.out}")


def _window_env() -> Any:
    from envcore_pusht.shells.env import PushTEnv
    from envcore_pusht.shells.playing import require_display

    env = PushTEnv(legacy=True, render_mode="human")
    require_display(env)
    return env


def _play(args: argparse.Namespace) -> None:
    """Push the block with the mouse. R retries, Space pauses, Q quits."""
    from envcore_pusht.shells.playing import play

    solved = [require_int("--seed", args.seed, minimum=0) - 1]

    def on_success(seed: int, actions: Sequence[Any]) -> None:
        solved.append(seed)
        print(f"Solved seed {seed} in {len(actions)} steps", flush=True)

    with _window_env() as env:
        play(env, lambda: solved[-1] + 1, on_success)


def _record(args: argparse.Namespace) -> None:
    """Play, and append each success to a store."""
    from envcore_pusht.data.collecting import episode_rows
    from envcore_pusht.data.writing import Recorder
    from envcore_pusht.shells.playing import play

    def on_success(seed: int, actions: Sequence[Any]) -> None:
        recorder.append(episode_rows(seed, actions))
        print(f"Stored episode {recorder.episodes - 1}: {len(actions)} steps", flush=True)

    with _window_env() as env, Recorder(args.out, "teleoperation") as recorder:
        play(env, lambda: recorder.next_seed, on_success)


def _generate(args: argparse.Namespace) -> None:
    """Write the planner's demonstrations, until the store holds --episodes."""
    from envcore_pusht.data.collecting import episode_rows
    from envcore_pusht.data.writing import Recorder
    from envcore_pusht.planning import solve

    require_int("--episodes", args.episodes, minimum=1)
    require_int("--seed", args.seed, minimum=0)
    source = "planner"
    if args.max_speed is not None:
        source += f" (max speed {require_positive('--max-speed', args.max_speed):g})"
    with Recorder(args.out, source, args.seed) as recorder:
        missing, unsolved = max(args.episodes - recorder.episodes, 0), []
        with progress_bar(missing, "episode") as bar:
            for seed in itertools.islice(itertools.count(recorder.next_seed), missing):
                actions, success = solve(seed, args.max_speed)
                recorder.append(episode_rows(seed, actions))
                unsolved += [] if success else [seed]
                bar.update()
    print(f"Added {missing} planner-made episodes to {args.out}; it holds {recorder.episodes}.")
    if unsolved:
        print(f"Stored without success, from seeds: {', '.join(map(str, unsolved))}")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="envcore-pusht", description="Push-T demonstrations.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    store = "a .zarr folder, a zip of it, or the folder that holds it"

    replay = add_command(commands, "replay", _replay)
    replay.add_argument("path", help=store)
    replay.add_argument("--engine", choices=["compiled", "pymunk"], default="compiled")
    replay.add_argument("--video", metavar="FILE", help="the first 16 episodes, as .gif or .mp4")

    inspect = add_command(commands, "inspect", _inspect)
    inspect.add_argument("path", help=store)
    inspect.add_argument("--sheet", metavar="FILE.png", help="write a contact sheet")

    rerender = add_command(commands, "rerender", _rerender)
    rerender.add_argument("path", help=store)
    rerender.add_argument("out", help="the new store")
    rerender.add_argument("--size", type=int, default=224, help="in pixels (default: 224)")

    add_command(commands, "play", _play).add_argument("--seed", type=int, default=0)
    add_command(commands, "record", _record).add_argument("out", help="a new or existing store")

    generate = add_command(commands, "generate", _generate)
    generate.add_argument("out", help="a new store, or one to go on with")
    generate.add_argument("--episodes", type=int, required=True)
    generate.add_argument("--seed", type=int, default=0, help="of the first episode (default: 0)")
    generate.add_argument("--max-speed", type=float, help="pixels per step; 20 looks human")
    return dispatch(parser, argv)
