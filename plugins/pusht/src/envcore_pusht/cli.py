"""The `envcore-pusht` command. Each subcommand imports only what it needs."""

import argparse
import contextlib
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from envcore import DataError, OptionError
from envcore.options import require_int, require_positive
from envcore.toolkit.aliases import Action, OptionDict, OptionMap
from envcore.toolkit.atomic import atomic_file
from envcore.toolkit.commands import add_command, dispatch, parse_pairs
from envcore.toolkit.progress import progress_bar
from envcore.toolkit.video import video_writer
from envcore_pusht.task import world

if TYPE_CHECKING:
    from envcore_pusht.data.replay import Replay

_MOST_LISTED = 10
_LONGEST_UNFINISHED = 10_000  # rows; more than that past the last episode is other damage


def _given(args: argparse.Namespace) -> OptionDict:
    from envcore_pusht.data.mark import checked_settings

    goal = {"goal_pose": args.goal_pose} if args.goal_pose else {}
    return checked_settings({**parse_pairs(args.option, "--option"), **goal})


def _say(label: str, text: object) -> None:
    heading = f"{label}:" if label else ""
    print(f"{heading:<15}{text}")


def _say_settings(settings: OptionMap) -> None:
    """Print the goal, and each setting that is not the default."""
    from envcore_pusht.data.mark import all_settings

    usual, always = all_settings({}), ("goal_pose", "legacy", "pygame_version")
    shown = {
        k: v
        for k, v in {"goal_pose": usual["goal_pose"], **settings}.items()
        if k in always or v != usual[k]
    }
    _say("settings", ", ".join(f"{name}={json.dumps(value)}" for name, value in shown.items()))


def _replay(args: argparse.Namespace) -> None:
    """Replay a store, and compare it with the stored positions."""
    from envcore_pusht.data.picture_check import check_pictures
    from envcore_pusht.data.reading import TOLERANCE, load_demos
    from envcore_pusht.data.replay import replay

    given, demos = _given(args), load_demos(args.path)
    with (
        video_writer(args.video, world.CONTROL_RATE)
        if args.video
        else contextlib.nullcontext() as add_frame
    ):
        result = replay(demos, args.engine, add_frame, given)
    _say_settings({**demos.settings, **given})
    origins = {
        True: "their seed with legacy=true",
        False: "their seed with legacy=false",
        None: "their stored first state",
    }
    counts = {text: result.orders.count(order) for order, text in origins.items()}
    _say("starts", ", ".join(f"{count} from {text}" for text, count in counts.items() if count))
    _say("followed", f"{result.followed.sum()} of {len(demos)} episodes, within {TOLERANCE} px")
    _say_astray(result)
    if check := check_pictures(demos, given):
        _say("pictures", check)
        if check.doubt and result.followed.mean() >= 0.5 and not args.force:
            raise DataError(
                "The pictures differ, so the scores could be another goal's. Give the store's "
                "settings, such as --goal-pose, or add --force."
            )
    if result.followed.mean() < 0.5:
        raise DataError(
            "Most episodes are not followed, so the store was made with other physics. Try "
            "--option with block_cog, damping, k_p, k_v, block_shape or relative_actions."
        )
    _say("mean score", f"{result.scores.mean():.4f} (each episode's best reward)")
    _say("mean coverage", f"{result.coverages.mean():.4f} (each episode's best)")
    _say("speed", f"{result.steps_per_second:,.0f} steps/s over {demos.steps:,} steps")


def _say_astray(result: "Replay") -> None:
    """List the episodes that the replay did not follow."""
    from_state = "from a stored first state, whose rounding to float32 can grow"
    for label, is_seeded, origin in (
        ("off", True, "from their seed"),
        ("drifted", False, from_state),
    ):
        astray = [
            i
            for i in (~result.followed).nonzero()[0]
            if (result.orders[i] is not None) == is_seeded
        ]
        if astray:
            _say(label, f"{len(astray)} that started {origin}")
        for index in astray[:_MOST_LISTED]:
            _say("", f"episode {index} is off by up to {result.errors[index]:.3g} px")


def _inspect(args: argparse.Namespace) -> None:
    """Decode every chunk of a store, and print what it holds."""
    from PIL import Image

    from envcore_pusht.data.inspection import check_every_chunk, other_arrays
    from envcore_pusht.data.pictures import contact_sheet, faithful_replayer
    from envcore_pusht.data.reading import load_demos

    if args.sheet and not args.sheet.lower().endswith(".png"):
        raise OptionError(f"Cannot write the sheet {args.sheet}: its name must end in .png.")
    given = _given(args)
    if args.repair:
        _repair(args.path)
    demos = load_demos(args.path)
    check_every_chunk(demos)
    print(f"episodes: {len(demos)}\nsteps:    {demos.steps:,}")
    if len(demos):
        lengths = demos.lengths
        print(f"lengths:  {lengths.min()} to {lengths.max()}, mean {lengths.mean():.1f}")
    replayer, check = faithful_replayer(demos, given, force=True)
    seeded = sum(replayer.order(index) is not None for index in range(len(demos)))
    print(f"source:   {demos.source or 'not stated'}")
    print(
        f"seeds:    {seeded} of {len(demos)} episodes start from {demos.first_seed} + their index"
    )
    for name, shape in demos.shapes.items():
        print(f"data/{name:<11}{demos.read(name, 0, 0).dtype} {(demos.steps, *shape)}")
    if others := other_arrays(demos):
        _say("other arrays", ", ".join(others))
    _say_settings(replayer.settings)
    if check:
        _say("pictures", check)
    if args.sheet:
        if not len(demos):
            raise DataError(f"{args.path} holds no episodes to put on a sheet.")
        with atomic_file(args.sheet) as draft:
            Image.fromarray(contact_sheet(demos, replayer)).save(draft, "PNG")
    if demos.is_unfinished:
        raise DataError(
            f"A recorder was killed in mid-append, or is still at work: {demos.surplus_rows} rows "
            "lie past the last whole episode, and Diffusion Policy's reader refuses arrays of "
            "unequal length. To drop them, run inspect again with --repair."
        )


def _repair(path: str) -> None:
    from envcore_pusht.data.reading import Demos
    from envcore_pusht.data.writing import drop_unfinished_episode, lock_store

    demos = Demos(path, may_be_unfinished=True)
    if not (demos.is_unfinished or demos.surplus_rows):
        return
    if demos.surplus_rows > _LONGEST_UNFINISHED and not demos.is_unfinished:
        raise DataError(
            f"{path} has {demos.surplus_rows:,} rows past its last episode, too many for one that "
            "was cut short. It is left as it is: copy or download it again."
        )
    with lock_store((demos.store.files.folder or demos.path).resolve()):
        drop_unfinished_episode(demos := Demos(path, may_be_unfinished=True))
    print(f"repaired: dropped {demos.surplus_rows} rows of an unfinished episode")


def _rerender(args: argparse.Namespace) -> None:
    """Write a copy of a store with images of another size."""
    from envcore_pusht.data.pictures import faithful_replayer, rerender
    from envcore_pusht.data.reading import load_demos

    given, demos = _given(args), load_demos(args.path)
    replayer, check = faithful_replayer(demos, given, args.force)
    _say_settings(replayer.settings)
    _say("pictures", check or "the store has none to check the settings against")
    with progress_bar(demos.steps, "frame") as bar:
        rerender(demos, args.out, args.size, bar.update, replayer)
    print(f"Wrote {demos.steps:,} frames of {args.size} px to {args.out}")


def _export(args: argparse.Namespace) -> None:
    """Write a store as a dataset for LeRobot."""
    from envcore_pusht.data.lerobot_export import export_lerobot
    from envcore_pusht.data.pictures import faithful_replayer
    from envcore_pusht.data.reading import load_demos

    given, demos = _given(args), load_demos(args.path)
    replayer, _ = faithful_replayer(demos, given, args.force)
    _say_settings(replayer.settings)
    with progress_bar(demos.steps, "frame") as bar:
        export_lerobot(replayer, args.out, args.size, bar.update, args.corners)
    print(f"Wrote {len(demos)} episodes to {args.out}")


def _window_env(settings: OptionMap) -> Any:
    from envcore_pusht.shells.env import PushTEnv
    from envcore_pusht.shells.playing import require_display

    env = PushTEnv(render_mode="human", **{"legacy": True, **settings})
    require_display(env)
    return env


def _play(args: argparse.Namespace) -> None:
    """Push the block with the mouse. R retries, Space pauses, Q quits."""
    from envcore_pusht.shells.playing import play

    solved = [require_int("--seed", args.seed, minimum=0) - 1]

    def on_success(seed: int, actions: Sequence[Action]) -> None:
        solved.append(seed)
        print(f"Solved seed {seed} in {len(actions)} steps", flush=True)

    with _window_env(_given(args)) as env:
        play(env, lambda: solved[-1] + 1, on_success)


def _record(args: argparse.Namespace) -> None:
    """Play, and append each success to a store."""
    from envcore_pusht.data.recording import Recorder
    from envcore_pusht.shells.playing import play

    def on_success(seed: int, actions: Sequence[Action]) -> None:
        recorder.append_actions(actions)
        print(f"Stored episode {recorder.episodes - 1}: {len(actions)} steps", flush=True)

    _window_env(given := _given(args)).close()  # with no display, nothing is created
    with (
        Recorder(args.out, "teleoperation", None, given, args.size) as recorder,
        _window_env(recorder.settings) as env,
    ):
        _say_settings(recorder.settings)
        play(env, lambda: recorder.next_seed, on_success)


def _generate(args: argparse.Namespace) -> None:
    """Write the planner's demonstrations, until the store holds --episodes."""
    from envcore_pusht.data.generating import planned_episodes
    from envcore_pusht.data.recording import Recorder

    require_int("--episodes", args.episodes, minimum=1)
    require_int("--seed", args.seed, minimum=0)
    if args.workers is not None and require_int("--workers", args.workers, 1) and not args.ray:
        raise OptionError("--workers needs --ray local, or a cluster's address.")
    source, unsolved = "planner", []
    if args.max_speed is not None:
        source += f" (max speed {require_positive('--max-speed', args.max_speed):g})"
    with Recorder(args.out, source, args.seed, _given(args), args.size) as recorder:
        _say_settings(recorder.settings)
        seeds = range(recorder.next_seed, args.seed + args.episodes)
        arguments = (args.max_speed, recorder.settings, recorder.picture_shape)
        with progress_bar(len(seeds), "episode") as bar:
            for rows, success in planned_episodes(seeds, arguments, args.ray, args.workers):
                unsolved += [] if success else [recorder.next_seed]
                recorder.append(rows)
                bar.update()
    print(f"Added {len(seeds)} planner-made episodes to {args.out}; it holds {recorder.episodes}.")
    if unsolved:
        print(f"Stored without success, from seeds: {', '.join(map(str, unsolved))}")


def _warm_up(args: argparse.Namespace) -> None:
    """Compile every kernel into the cache, as when building an image."""
    from envcore_pusht.warming import warm_up

    print(f"The kernels are ready, in {' and '.join(map(str, warm_up()))}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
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
    inspect.add_argument("--repair", action="store_true", help="drop an unfinished last episode")

    rerender = add_command(commands, "rerender", _rerender)
    rerender.add_argument("path", help=store)
    rerender.add_argument("out", help="the new store")
    rerender.add_argument("--size", type=int, default=224, help="in pixels (default: 224)")

    export = add_command(commands, "export", _export)
    export.add_argument("path", help=store)
    export.add_argument("out", help="the new dataset's folder")
    export.add_argument("--format", choices=["lerobot"], default="lerobot")
    seen = export.add_mutually_exclusive_group()
    seen.add_argument("--size", type=int, help="draw the frames again, at this size")
    seen.add_argument("--corners", action="store_true", help="the block's, in place of pictures")
    for command in (replay, rerender, export):
        command.add_argument("--force", action="store_true", help="even if our pictures differ")

    add_command(commands, "play", _play).add_argument("--seed", type=int, default=0)
    record = add_command(commands, "record", _record)
    record.add_argument("out", help="a new or existing store")

    generate = add_command(commands, "generate", _generate)
    generate.add_argument("out", help="a new store, or one to extend")
    generate.add_argument("--episodes", type=int, required=True)
    generate.add_argument("--seed", type=int, default=0, help="of the first episode (default: 0)")
    generate.add_argument("--max-speed", type=float, help="pixels per step; 20 looks human")
    generate.add_argument("--ray", metavar="ADDRESS", help="plan on Ray: local, or a cluster")
    generate.add_argument("--workers", type=int, help="episodes at once on Ray (default: its CPUs)")
    for command in (record, generate):
        command.add_argument("--size", type=int, help="of a new store's pictures (default: 96)")
    for command in commands.choices.values():
        add = command.add_argument
        add("--option", action="append", default=[], metavar="KEY=VALUE", help="for the env")
        add("--goal-pose", type=float, nargs=3, metavar=("X", "Y", "ANGLE"))
    add_command(commands, "warm-up", _warm_up)
    return dispatch(parser, argv)
