"""Play and record in a real window, under Xvfb, with a scripted mouse."""

import select
import shutil
import subprocess
import time

import pytest
from processes import NO_DISPLAY, printed_by, run, started
from pusht_helpers import COMMAND, STATE

import envcore
from envcore_pusht import load_demos
from envcore_pusht.data.replay import replay

pytestmark = pytest.mark.slow


@pytest.fixture
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "512x512x24", "-nolisten", "tcp"]
    with started(*command, stdout=subprocess.PIPE) as server:
        try:
            assert select.select([server.stdout], [], [], 30)[0]
            yield {
                "DISPLAY": ":" + server.stdout.readline().strip(),
                "SDL_VIDEODRIVER": "x11",
            }
        finally:
            server.terminate()


def xdotool(display, *words):
    run("xdotool", *words, env=display, timeout=120)


# The mouse is moved by xdotool, between frames, so that the script keeps pace with the window.
DRIVEN_RECORDER = """
import subprocess, sys, time
import pygame
from envcore.toolkit.window import Window
from envcore_pusht import cli, planning
from envcore_pusht.shells import playing

def xdotool(*words):
    subprocess.run(["xdotool", *map(str, words)], check=True, timeout=30)

def point(x, y):
    x, y = (min(max(round(float(value)), 0), 511) for value in (x, y))
    xdotool("mousemove", x, y)
    deadline = time.monotonic() + 10
    while pygame.mouse.get_pos() != (x, y) and time.monotonic() < deadline:
        pygame.event.pump()

def script(env):
    scene = env.simulation.scenes[0]
    def wait():
        for _ in range(5):
            yield
    def grab():
        point(scene["agent_x"] + 9, scene["agent_y"])
        yield from wait()
    point(505, 505)
    yield from wait()
    assert scene["steps"] == 0, "moved before the pointer came near"
    yield from grab()
    assert scene["steps"] > 0, "did not follow"
    xdotool("key", "space")
    yield from wait()
    steps = scene["steps"].item()
    yield from wait()
    assert scene["steps"] == steps, "did not pause"
    point(505, 505)
    xdotool("key", "r")
    yield from wait()
    xdotool("key", "space")
    yield from wait()
    assert scene["steps"] == 0, "did not retry"
    yield from grab()
    planner = planning.Planner(env)
    planner.reset(env.simulation.everyone, [0])
    while "seed 0" in env.window.title:
        point(*planner()[0])
        yield
    xdotool("key", "q")
    while True:
        yield

play, show = playing.play, Window.show
def driven_play(env, *arguments):
    steps = script(env)
    Window.show = lambda window, frame: (show(window, frame), next(steps))
    play(env, *arguments)
playing.play = driven_play
sys.exit(cli.main(["record", "out.zarr"]))
"""


def test_recording_with_the_mouse(display, tmp_path):
    assert "Stored episode 0" in printed_by(DRIVEN_RECORDER, env=display, cwd=tmp_path)
    result = replay(load_demos(tmp_path / "out.zarr", images=True))
    assert result.followed.tolist() == [True] and result.coverages[0] > 0.95


def test_play_opens_a_window_and_quits(display):
    with started(COMMAND, "play", "--seed", 4, env=display) as child:
        xdotool(display, "search", "--sync", "--class", ".+")
        xdotool(display, "mousemove", 5, 5, "sleep", 0.3, "key", "q")
        assert child.wait(30) == 0


def test_human_mode_does_not_run_ahead_of_real_time(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with envcore.make(STATE, render_mode="human") as env:
        began = time.monotonic()
        env.reset(seed=0)
        for _ in range(5):
            env.step([9, 9])
        assert time.monotonic() - began >= 0.5


@pytest.mark.parametrize("words", [["play"], ["record", "out.zarr"]])
def test_no_display_is_reported(words, tmp_path):
    done = run(COMMAND, *words, exits=1, env=NO_DISPLAY, cwd=tmp_path)
    assert "No display" in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())
