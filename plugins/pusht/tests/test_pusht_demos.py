"""Reading, writing and redrawing stores, whole and damaged."""

import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from PIL import Image
from processes import run, started
from pusht_helpers import COMMAND, scripted_store

import envcore
from envcore_pusht import Normalizer, load_demos
from envcore_pusht.cli import main
from envcore_pusht.data.recording import Recorder
from envcore_pusht.data.replay import replay

NAMES = ("state", "action", "keypoint", "n_contacts", "img")


@pytest.fixture
def store(small_store, tmp_path):
    return Path(shutil.copytree(small_store, tmp_path / "with spaces" / "demos.zarr"))


def rewrite(source, path, zarr_format=2, **changes):
    old, new = zarr.open_group(source, mode="r"), zarr.create_group(path, zarr_format=zarr_format)
    for key in [*(f"data/{name}" for name in NAMES), "meta/episode_ends"]:
        data = changes.get(key.partition("/")[2], np.asarray)(old[key][:])
        if data is not None:
            new.create_array(key, data=data, chunks=(50, *data.shape[1:]))
    return path


def listing(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}


def test_episodes_padding_and_images_on_request(small_store):
    demos, raw = load_demos(small_store), zarr.open_group(small_store, mode="r")
    assert [(e.seed, len(e), e.img) for e in demos] == [
        (0, 120, None),
        (1, 70, None),
        (2, 30, None),
    ]
    assert_array_equal(load_demos(small_store, images=True)[-1].img, raw["data/img"][190:])
    padded = demos.padded(100)
    assert padded["mask"].sum(axis=1).tolist() == [120, 70, 30]
    assert padded["state"][..., 4].min() >= 0 and padded["state"][..., 4].max() <= 2 * np.pi
    assert_array_equal(padded["action"][padded["mask"]], raw["data/action"][:])
    assert not padded["action"][~padded["mask"]].any()


def test_our_store_has_the_public_layout(small_store, public_store):
    for key in [*(f"data/{name}" for name in NAMES), "meta/episode_ends"]:
        ours, theirs = (
            zarr.open_group(path, mode="r")[key] for path in (small_store, public_store)
        )
        assert (ours.dtype, ours.shape[1:], ours.metadata.zarr_format) == (
            theirs.dtype,
            theirs.shape[1:],
            2,
        )


def test_rows_mean_what_the_public_ones_do(public_store):
    from envcore_pusht.data.collecting import episode_rows

    episode = load_demos(public_store, images=True)[0]
    rows = episode_rows(0, episode.action)
    assert np.abs(rows["state"] - episode.state).max() < 1e-3
    assert np.abs(rows["keypoint"] - episode.keypoint).max() < 0.05
    assert_array_equal(rows["img"], episode.img)


@pytest.mark.parametrize(("version", "pygame"), [(1, "2.6"), (2, "2.1")])
def test_stored_stores_of_each_version_open_and_grow_as_they_began(version, pygame, tmp_path):
    archive = Path(__file__).parent / f"data/store_v{version}.zip"
    shutil.unpack_archive(archive, tmp_path / "unpacked")
    grown = load_demos(scripted_store(load_demos(tmp_path).store.files.folder, [9]), images=True)
    env = envcore.make("pusht/PushTImage-v0", legacy=True, pygame_version=pygame)
    assert_array_equal(grown[2].img[0], env.reset(seed=2)[0]["pixels"])
    demos = load_demos(archive, images=True)
    assert (demos.lengths.tolist(), demos.source, demos[1].img.shape) == (
        [4, 3],
        "script",
        (3, 96, 96, 3),
    )
    assert replay(demos).followed.all()


@pytest.mark.parametrize(
    "form", ["folder", "parent", "zip", "nested zip", "format 3", "converted", "bare"]
)
def test_forms_of_a_store(store, tmp_path, form):
    path = {
        "folder": lambda: store,
        "parent": lambda: store.parent,
        "zip": lambda: shutil.make_archive(tmp_path / "a", "zip", store),
        "nested zip": lambda: shutil.make_archive(tmp_path / "a", "zip", store.parent),
        "format 3": lambda: rewrite(store, tmp_path / "b", 3),
        "converted": lambda: rewrite(
            store, tmp_path / "b", state=np.float64, action=np.float64, img=np.uint8
        ),
        "bare": lambda: rewrite(store, tmp_path / "b", **dict.fromkeys(NAMES[2:], lambda _: None)),
    }[form]()
    before = listing(tmp_path)
    assert replay(load_demos(path)).followed.tolist() == [True] * 3
    assert main(["inspect", str(path)]) == 0
    if form == "bare":
        with pytest.raises(envcore.DataError, match="no data/keypoint"):
            Normalizer.from_demos(path)
    else:
        assert_array_equal(
            load_demos(path, images=True)[1].img, load_demos(store, images=True)[1].img
        )
    assert listing(tmp_path) == before


@pytest.mark.parametrize(
    "chunk",
    [
        "data/state/1.0",
        "data/action/0.0",
        "data/keypoint/0.0.0",
        "data/img/1.0.0.0",
        "meta/episode_ends/0",
    ],
)
@pytest.mark.parametrize("fault", ["missing", "cut off"])
def test_lost_chunks_are_named(store, chunk, fault):
    file = store / chunk
    file.unlink() if fault == "missing" else file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(envcore.DataError, match=f"{chunk} is {fault}"):
        load_demos(store, images=True)


def test_absent_contact_chunks_may_be_zeros(store, tmp_path, recwarn):
    still = rewrite(store, tmp_path / "b", n_contacts=np.zeros_like, state=np.ones_like)
    assert not (still / "data/n_contacts/0.0").exists()
    assert not load_demos(still)[0].n_contacts.any() and not recwarn
    moving = rewrite(store, tmp_path / "c", n_contacts=np.zeros_like)
    with pytest.raises(envcore.DataError, match=r"n_contacts/0\.0 is missing, though the block"):
        load_demos(moving)
    (store / "data/n_contacts/0.0").unlink()
    with pytest.raises(envcore.DataError, match=r"n_contacts/0\.0 is missing\."):
        load_demos(store)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"action": lambda a: a[:-1]}, "data/action has 219 rows"),
        ({"img": lambda a: a[:5]}, "data/img has 5 rows"),
        ({"episode_ends": lambda a: a[[1, 0, 2]]}, "episode_ends must be .* entry 1"),
        ({"state": lambda a: a[:, :4]}, "rows of data/state"),
        ({"state": lambda a: a * np.nan}, "row 0 of data/state"),
        ({"action": lambda a: None}, "no data/action"),
    ],
)
def test_inconsistent_stores(store, tmp_path, changes, message):
    with pytest.raises(envcore.DataError, match=message):
        list(load_demos(rewrite(store, tmp_path / "b", **changes)))


def test_pickled_arrays_and_newer_versions_are_refused(store):
    file = store / "data/state/.zarray"
    file.write_text(json.dumps({**json.loads(file.read_text()), "filters": [{"id": "pickle"}]}))
    with pytest.raises(envcore.DataError, match="unpickled"):
        load_demos(store)
    (store / ".zattrs").write_text('{"envcore_pusht": {"format_version": 3}}')
    with pytest.raises(envcore.DataError, match="Upgrade"):
        load_demos(store)


def test_command_reports_missing_and_cut_off_stores(store, tmp_path, capsys):
    archive = Path(shutil.make_archive(tmp_path / "a", "zip", store))
    archive.write_bytes(archive.read_bytes()[:5000])
    for path, message in [(tmp_path / "nowhere", "no store"), (archive, "cut off")]:
        assert main(["replay", str(path)]) == 1
        assert message in capsys.readouterr().err
    assert not (tmp_path / "nowhere").exists()


def test_replay_inspect_and_rerender(store, tmp_path, capsys):
    assert main(["replay", str(store), "--video", str(tmp_path / "a.gif")]) == 0
    assert main(["inspect", str(store), "--sheet", str(tmp_path / "a.png")]) == 0
    assert "3 of 3 episodes" in capsys.readouterr().out
    with Image.open(tmp_path / "a.gif") as video, Image.open(tmp_path / "a.png") as sheet:
        assert (video.n_frames, sheet.size) == (120, (8 * 96, 3 * 96))
    for size in (96, 40):
        assert main(["rerender", str(store), str(tmp_path / f"{size}"), "--size", str(size)]) == 0
    old, same, small = (
        load_demos(p, images=True)[0] for p in (store, tmp_path / "96", tmp_path / "40")
    )
    assert np.array_equal(old.img, same.img) and small.img.shape == (120, 40, 40, 3)
    assert_array_equal(small.keypoint, old.keypoint)
    before = listing(store)
    assert main(["rerender", str(store), str(store)]) == 1
    assert listing(store) == before


def test_second_recorder_is_refused_and_sources_do_not_mix(store):
    with Recorder(store, "script"), pytest.raises(envcore.OutputError, match="Another recorder"):
        Recorder(store, "script")
    with pytest.raises(envcore.DataError, match="mislabel"):
        Recorder(store, "planner")


@pytest.mark.slow
def test_killing_the_recorder_loses_one_episode_at_most(tmp_path):
    path, rng = tmp_path / "killed.zarr", random.Random(0)
    code = f"""
import numpy as np
from envcore_pusht.data.recording import Recorder
from envcore_pusht.data.writing import RECORDED_SHAPES
with Recorder({str(path)!r}, "script") as recorder:
    while True:
        seed = recorder.next_seed
        shapes = RECORDED_SHAPES.items()
        recorder.append({{name: np.full((45, *shape), seed + 1) for name, shape in shapes}})
        print(recorder.episodes, flush=True)
"""
    for _ in range(5):
        with started(sys.executable, "-c", code, stdout=subprocess.PIPE) as child:
            first = child.stdout.readline()
            time.sleep(rng.uniform(0, 0.2))
            child.kill()
            stored = int((first + child.stdout.read()).split()[-1])
        demos = load_demos(path, images=True)
        assert len(demos) in (stored, stored + 1)
        assert all((getattr(e, name) == e.seed + 1).all() for e in demos for name in NAMES)
    scripted_store(path, [5])
    raw = zarr.open_group(path, mode="r")
    assert {raw[f"data/{name}"].shape[0] for name in NAMES} == {raw["meta/episode_ends"][-1].item()}


@pytest.mark.slow
def test_generate_writes_marked_successes_within_the_speed_limit(tmp_path):
    path = tmp_path / "planned.zarr"
    for episodes in ("1", "3"):
        run(COMMAND, "generate", path, "--episodes", episodes, "--seed", 5, "--max-speed", 20)
    demos = load_demos(path)
    result = replay(demos)
    assert [e.seed for e in demos] == [5, 6, 7] and demos.source.startswith("planner")
    assert result.followed.all() and (result.coverages > 0.95).all()
    assert max(np.hypot(*np.diff(e.action, axis=0).T).max() for e in demos) < 20.001
