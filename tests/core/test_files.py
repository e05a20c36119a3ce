import av
import numpy as np
import pytest
from PIL import Image
from sample_plugin import plugin

import envcore
from envcore.cli.main import main
from envcore.toolkit.atomic import atomic_file, atomic_folder
from envcore.toolkit.commands import parse_pairs
from envcore.toolkit.video import video_writer


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_videos_hold_their_frames_and_timing(tmp_path):
    for name in ("a.gif", "a.mp4"):
        with video_writer(tmp_path / name, 4) as add_frame:
            for shade in (0, 100, 200):
                add_frame(np.full((31, 45, 3), shade, np.uint8))
    with Image.open(tmp_path / "a.gif") as gif, av.open(str(tmp_path / "a.mp4")) as mp4:
        gif.seek(2)
        assert (gif.n_frames, gif.info["duration"], gif.convert("L").getpixel((0, 0))) == (
            3,
            250,
            200,
        )
        frames = [(frame.time, frame.to_ndarray(format="rgb24").mean()) for frame in mp4.decode()]
    assert np.allclose(frames, [(0, 0), (0.25, 100), (0.5, 200)], atol=[0, 3])
    with (
        pytest.raises(envcore.OptionError, match=r"\.gif or \.mp4"),
        video_writer(tmp_path / "a.avi", 4),
    ):
        pass


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
@pytest.mark.posix
def test_a_file_that_is_saved_again_keeps_its_mode(tmp_path, mode):
    (path := tmp_path / "file").touch()
    path.chmod(mode)
    with atomic_file(path) as draft:
        assert not draft.stat().st_mode & 0o077 & ~mode
        draft.write_text("new")
    assert (path.stat().st_mode & 0o777, path.read_text()) == (mode, "new")


@pytest.mark.posix
def test_an_empty_folder_that_is_filled_keeps_its_mode(tmp_path):
    (folder := tmp_path / "private").mkdir(0o700)
    with atomic_folder(folder) as draft:
        (draft / "file").touch()
    assert folder.stat().st_mode & 0o777 == 0o700 and (folder / "file").exists()


@pytest.mark.parametrize("name", ["a.gif", "a.mp4"])
@pytest.mark.parametrize("frames", [0, 2])
def test_the_envs_own_error_passes_through_a_video(tmp_path, name, frames):
    fault = ConnectionResetError("the simulator went away")
    with pytest.raises(OSError) as raised, video_writer(tmp_path / name, 10) as add_frame:
        for _ in range(frames):
            add_frame(np.zeros((8, 8, 3), np.uint8))
        raise fault
    assert raised.value is fault and not list(tmp_path.iterdir())


def test_an_envs_broken_pipe_is_not_taken_for_a_reader_that_left(site):
    site.add(
        "bad",
        plugin("bad", "        self.at = (", "        raise BrokenPipeError('mine')\n        ("),
    )
    assert "mine" in site.python("-m", "envcore", "run", "bad/Walk-v0", exits=1).stderr


def test_typed_options():
    pairs = ["a=true", "b=False", "c=[1, 2]", "d=(1,2)", "e=pixels", "f=1e-3", "g=x=y", "h=None"]
    assert list(parse_pairs(pairs, "--option").values()) == [
        True,
        False,
        [1, 2],
        (1, 2),
        "pixels",
        1e-3,
        "x=y",
        None,
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["CartPol-v1"], "Did you mean 'CartPole-v1'"),
        (["CartPole-v1", "--seed", "-1"], "seed"),
        (["CartPole-v1", "--num-envs", "0"], "num_envs"),
        (["CartPole-v1", "--num-envs", "100000000000"], "Use fewer"),
        (["CartPole-v1", "--episodes", "0"], "episodes"),
        (["CartPole-v1", "--option", "colour"], "key=value"),
        (["CartPole-v1", "--option", "colour=3"], "colour"),
        (["CartPole-v1", "--policy", "absent.py:policy"], "Cannot import"),
        (["CartPole-v1", "--policy", "json:lodas"], "Did you mean 'loads'"),
        (["CartPole-v1", "--video", "nowhere/a.gif"], "Cannot write"),
        (["CartPole-v1", "--workers", "2"], "--ray"),
        (["CartPole-v1", "--obs-steps", "1000000000"], "from 1 to 1000"),
        (["CartPole-v1", "--action-steps", "1000000000"], "from 1 to 1000"),
        (["CartPole-v1", "--latency-steps", "-1"], "from 0 to 1000"),
        (["CartPole-v1", "--videos", "1000000000", "--out", "run"], "from 0 to 1000"),
        (["CartPole-v1", "--max-steps", "0"], "max_steps"),
        (["CartPole-v1", "--record", "coverage"], "never in the env's info"),
        (["CartPole-v1", "--wrap", "absent.py:Wrapper"], "Cannot import the wrapper"),
        (["CartPole-v1", "--sweep", "option.a=1,2"], "--out DIR"),
        (["CartPole-v1", "--sweep", "a=1,2", "--out", "run"], "option.KEY=A,B"),
        (["CartPole-v1", "--sweep", "policy.a=[1,2", "--out", "run"], "brackets"),
        (["CartPole-v1", "--sweep", "policy.a=1,1", "--out", "run"], "twice"),
        (["CartPole-v1", "--sweep", "option.colour=1,2", "--out", "run"], "colour"),
    ],
)
def test_bad_commands_get_a_message(words, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["run", *words]) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_new_plugin_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["new-plugin", "grid-world"]) == 0
    (readme := tmp_path / "envcore-grid-world/README.md").write_text("mine")
    assert [main(["new-plugin", name]) for name in ("grid-world", "../up", "pusht")] == [1, 1, 1]
    assert readme.read_text() == "mine" and len(list(tmp_path.iterdir())) == 1
