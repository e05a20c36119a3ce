"""Other teams' stores, and damage that only decoding shows."""

import json
import random
import shutil
import zipfile

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from processes import printed_by
from pusht_helpers import chase_actions, scripted_store

import envcore
from envcore_pusht import load_demos
from envcore_pusht.cli import main
from envcore_pusht.data.collecting import episode_rows
from envcore_pusht.data.recording import Recorder

GOAL = ["--goal-pose", "200", "300", "1"]


def foreign_store(path, seeds=(0, 1, 2), types=None, zarr_format=2, **options):
    options = {"legacy": False, **options}
    episodes = [episode_rows(s, chase_actions(s, 25, **options), options) for s in seeds]
    group = zarr.create_group(path, zarr_format=zarr_format, attributes={"team": "B"})
    for name in episodes[0]:
        rows = np.concatenate([episode[name] for episode in episodes])
        rows = rows.astype((types or {}).get(name, "f4"))
        group.create_array(f"data/{name}", data=rows, chunks=(16, *rows.shape[1:]))
    group.create_array("meta/episode_ends", data=25 * np.arange(1, len(seeds) + 1, dtype="i4"))
    return path


@pytest.fixture
def said(capsys):
    def run(code, *words):
        assert main(list(map(str, words))) == code
        return "".join(capsys.readouterr())

    return run


@pytest.fixture
def ours(small_store, tmp_path):
    return shutil.copytree(small_store, tmp_path / "ours.zarr")


@pytest.mark.parametrize("legacy", [False, True])
def test_either_order_and_dropped_episodes_replay(tmp_path, said, legacy):
    path = foreign_store(tmp_path / "a", (0, 1, 7), legacy=legacy, pygame_version="2.6")
    assert [episode.seed for episode in load_demos(path)] == [0, 1, None]
    report = said(0, "replay", path)
    assert "3 of 3 episodes" in report and "pygame 2.6's exactly" in report
    assert f"2 from their seed with legacy={json.dumps(legacy)}, 1 from their stored" in report


def test_every_public_episode_keeps_its_seed_and_loading_compiles_nothing(public_store):
    code = f"""
    import sys, envcore_pusht
    seeds = [episode.seed for episode in envcore_pusht.load_demos({str(public_store)!r})]
    print(seeds == list(range(206)), "numba" in sys.modules)
    """
    assert printed_by(code).split() == ["True", "False"]


def test_other_physics_fails_until_it_is_named(tmp_path, said):
    path = foreign_store(tmp_path / "a", damping=0.5)
    assert "Try --option" in said(1, "replay", path)
    assert "3 of 3 episodes" in said(0, "replay", path, "--option=damping=0.5")
    with pytest.raises(envcore.DataError, match="do not replay"):
        Recorder(path, "teleoperation")
    zarr.open_group(path).attrs["damping"] = 0.5
    assert "damping=0.5" in said(0, "replay", path)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_rerender_needs_the_right_goal_and_keeps_all_else(tmp_path, said, zarr_format):
    types = {"state": "f8", "img": "u1", "n_contacts": "i2"}
    path = foreign_store(tmp_path / "a", (0, 5), types, zarr_format, goal_pose=(200, 300, 1))
    old = zarr.open_group(path)
    old.create_array("data/reward", data=np.arange(50, dtype="f2"), attributes={"unit": "pickle"})
    old.create_array("notes/operator", data=np.array([3, 4], "u1"))
    old["data/state"].attrs["about"] = old["notes"].attrs["about"] = "made without pickle"
    assert (
        "--goal-pose" in said(1, "rerender", path, tmp_path / "b") and not (tmp_path / "b").exists()
    )
    refusal = said(1, "replay", path)
    assert "another goal" in refusal and "mean score" not in refusal
    assert "mean score" in said(0, "replay", path, "--force")
    said(0, "rerender", path, tmp_path / "forced", "--force", "--size=32")
    said(0, "rerender", path, tmp_path / "b", "--size=96", *GOAL)
    new = zarr.open_group(tmp_path / "b")
    for name, node in old.members(max_depth=None):
        assert dict(new[name].attrs) == dict(node.attrs)
        if isinstance(node, zarr.Array):
            assert_array_equal(new[name][:], node[:], strict=True)
    assert new.attrs["team"] == "B" and [e.seed for e in load_demos(tmp_path / "b")] == [0, None]
    assert "goal_pose=[200.0, 300.0, 1.0]" in said(0, "inspect", tmp_path / "b")


def test_appending_keeps_another_teams_settings(tmp_path):
    settings = {"pygame_version": "2.6", "goal_pose": [200, 300, 1]}
    path = foreign_store(tmp_path / "a", (0, 9), {"img": "u1"}, **settings)
    with pytest.raises(envcore.DataError, match="--goal-pose"):
        Recorder(path, "teleoperation")
    for options in ({"goal_pose": settings["goal_pose"]}, {}):
        with Recorder(path, "teleoperation", options=options) as recorder:
            recorder.append_actions([(99, 99)] * 3)
    demos = load_demos(path, images=True)
    assert [episode.seed for episode in demos] == [0, None, 2, 3]
    env = envcore.make("pusht/PushTImage-v0", legacy=False, **settings)
    assert_array_equal(demos[3].img[0], env.reset(seed=3)[0]["pixels"], strict=True)
    with pytest.raises(envcore.DataError, match="legacy=False, not True"):
        Recorder(path, "teleoperation", options={"legacy": True})


def test_appending_refuses_what_it_cannot_extend_truthfully(tmp_path):
    with pytest.raises(envcore.DataError, match="data/action is int16"):
        Recorder(foreign_store(tmp_path / "a", (0,), {"action": "i2"}), "teleoperation")
    zarr.open_group(path := foreign_store(tmp_path / "b", (0,))).create_array(
        "data/force", data=np.ones(25)
    )
    with pytest.raises(envcore.DataError, match="also has data/force"):
        Recorder(path, "teleoperation")


def edit(file, **changes):
    file.write_text(json.dumps({**json.loads(file.read_text()), **changes}))


@pytest.mark.parametrize("chunk", ["data/img/1.0.0.0", "data/action/1.0"])
def test_inspect_finds_a_half_zeroed_chunk(tmp_path, said, chunk):
    file = foreign_store(tmp_path / "a") / chunk
    content = file.read_bytes()
    file.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    assert chunk in said(1, "inspect", tmp_path / "a")


def test_inspect_finds_nan_and_absurd_sizes(tmp_path, said):
    path = foreign_store(tmp_path / "a")
    zarr.open_group(path)["data/keypoint"][40] = np.nan
    assert "row 40 of data/keypoint" in said(1, "inspect", path)
    zarr.open_group(path).create_array("meta/episode_ends", data=np.array([10**11]), overwrite=True)
    for file in path.glob("data/*/.zarray"):
        edit(file, shape=[10**11, *json.loads(file.read_text())["shape"][1:]])
    assert "is missing" in said(1, "inspect", path)
    edit(path / "data/state/.zarray", chunks=[10**11, 5])
    assert "the limit is 4 GiB" in said(1, "inspect", path)


def test_no_flipped_bit_loads_as_other_numbers(tmp_path):
    path, rng = scripted_store(tmp_path / "a", [12, 5]), random.Random(0)

    def content():
        demos = load_demos(path, images=True)
        return demos.settings, [[np.asarray(v).tolist() for v in vars(e).values()] for e in demos]

    expected, refused = content(), 0
    files = sorted(file for file in path.rglob("*") if file.is_file())
    for file in rng.choices(files, k=80):
        sound = file.read_bytes()
        place = rng.randrange(len(sound))
        file.write_bytes(
            sound[:place] + bytes([sound[place] ^ 1 << rng.randrange(8)]) + sound[place + 1 :]
        )
        try:
            assert content()[1] == expected[1], (file, place)
        except envcore.DataError:
            refused += 1
        file.write_bytes(sound)
    assert refused > 40


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("data/state/.zarray", {"chunks": [0, 5]}, "data/state"),
        ("data/state/.zarray", {"dtype": ">f4"}, "written as <f4"),
        (".zattrs", {"envcore_pusht": "mine"}, "not a JSON object"),
        (".zattrs", {"envcore_pusht": {"first_seed": "0"}}, "first_seed='0'"),
        (".zattrs", {"envcore_pusht": {"format_version": 2, "options": {"k_p": -1}}}, "k_p"),
    ],
)
def test_impossible_descriptions(ours, file, changes, message):
    edit(ours / file, **changes)
    with pytest.raises(envcore.DataError, match=message):
        load_demos(ours)


@pytest.mark.parametrize("is_ours", [True, False])
def test_repair_drops_what_a_killed_recorder_left(ours, tmp_path, said, is_ours):
    path = ours if is_ours else foreign_store(tmp_path / "a")
    before, group = load_demos(path).read("state"), zarr.open_group(path)
    if is_ours:
        group.attrs["envcore_pusht"] = {**group.attrs["envcore_pusht"], "whole_episodes": 3}
    group["data/state"].append(np.ones((7, 5)))
    assert "--repair" in said(1, "inspect", path)
    assert "dropped 7 rows" in said(0, "inspect", path, "--repair")
    assert_array_equal(zarr.open_group(path)["data/state"][:], before)
    assert "repaired" not in said(0, "inspect", path, "--repair")


@pytest.mark.parametrize("spelling", [lambda n: n.replace("/", "\\"), lambda n: f"./{n}"])
def test_zips_from_other_tools(ours, tmp_path, spelling):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for file in (file for file in ours.rglob("*") if file.is_file()):
            archive.writestr(spelling(str(file.relative_to(tmp_path))), file.read_bytes())
    assert_array_equal(load_demos(tmp_path / "a.zip", True)[2].img, load_demos(ours, True)[2].img)


def test_a_varied_store_replays_and_redraws_each_episodes_variation(tmp_path, said):
    vary = ["block_shape", "block_scale", "block_color", "goal_pose", "k_p"]
    path = scripted_store(tmp_path / "a.zarr", [12, 9, 15], vary=vary)
    assert "3 of 3 episodes" in said(0, "replay", path)
    said(0, "rerender", path, tmp_path / "b.zarr", "--size=48")
    env = envcore.make("pusht/PushT-v0", obs_type="pixels", obs_size=48, legacy=True, vary=vary)
    for episode in load_demos(tmp_path / "b.zarr", images=True):
        assert_array_equal(episode.img[0], env.reset(seed=episode.seed)[0])
