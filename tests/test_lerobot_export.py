"""The exported files, without LeRobot. `make clients` trains on them."""

import json

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import parquet

from envcore_pusht import load_demos
from envcore_pusht.cli import main
from envcore_pusht.data.recording import Recorder

ROWS = "data/chunk-000/file-000.parquet"


def store(path, **options):
    with Recorder(path, "script", options=options) as recorder:
        for length in (30, 12):
            recorder.append_actions(np.random.default_rng(length).uniform(100, 400, (length, 2)))
    return str(path)


@pytest.fixture
def demos(tmp_path):
    return load_demos(store(tmp_path / "demos.zarr"), images=True)


def test_rows_and_frames_are_the_stores(demos, tmp_path):
    out = tmp_path / "out"
    assert main(["export", str(demos.path), str(out)]) == 0
    table = parquet.read_table(out / ROWS).to_pydict()
    assert_array_equal(table["action"], np.concatenate([one.action for one in demos]))
    assert table["episode_index"] == [0] * 30 + [1] * 12
    assert np.flatnonzero(table["next.done"]).tolist() == [29, 41]
    with av.open(out / "videos/observation.image/chunk-000/file-000.mp4") as video:
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in video.decode()])
    assert np.abs(frames - np.concatenate([one.img for one in demos]).astype(float)).mean() < 3
    seen = json.loads((out / "meta/stats.json").read_text()).keys()
    assert "observation.image" in seen and "observation.environment_state" not in seen


def test_statistics_are_of_each_episode_and_of_the_whole(demos, tmp_path):
    out = tmp_path / "out"
    assert main(["export", str(demos.path), str(out)]) == 0
    rows = parquet.read_table(out / "meta/episodes/chunk-000/file-000.parquet").to_pylist()
    whole = json.loads((out / "meta/stats.json").read_text())
    rows.append({f"stats/{name}/{key}": one for name in whole for key, one in whole[name].items()})
    for row, episodes in zip(rows, ([demos[0]], [demos[1]], list(demos)), strict=True):
        actions = np.concatenate([one.action for one in episodes]).astype(float)
        pixels = np.concatenate([one.img for one in episodes]).reshape(-1, 3).astype(float) / 255
        assert row["stats/action/count"] == row["stats/observation.image/count"] == [len(actions)]
        for name, values in (("action", actions), ("observation.image", pixels)):
            method = "linear" if name == "action" else "inverted_cdf"
            expected = {key: getattr(np, key)(values, 0) for key in ("min", "max", "mean", "std")}
            for percent in (1, 10, 50, 90, 99):
                expected[f"q{percent:02}"] = np.percentile(values, percent, 0, method=method)
            for key, one in expected.items():
                assert_allclose(np.ravel(row[f"stats/{name}/{key}"]), one, rtol=1e-9)


def test_corners_take_the_place_of_pictures(demos, tmp_path):
    out = tmp_path / "out"
    assert main(["export", str(demos.path), str(out), "--corners"]) == 0
    corners = np.array(parquet.read_table(out / ROWS)["observation.environment_state"].to_pylist())
    top_middle = (corners[:, :2] + corners[:, 2:4]) / 2
    assert_allclose(top_middle, np.concatenate([one.state[:, 2:4] for one in demos]), atol=1e-3)
    assert "observation.image" not in json.loads((out / "meta/info.json").read_text())["features"]
    assert not (out / "videos").exists()


def test_corners_of_several_shapes_are_refused(tmp_path, capsys):
    path = store(tmp_path / "demos.zarr", vary=["block_shape"])
    assert main(["export", path, str(tmp_path / "out"), "--corners"]) == 1
    assert "Export pictures" in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("size", [0, -2])
def test_a_size_that_is_no_size_is_refused(demos, tmp_path, capsys, size):
    assert main(["export", str(demos.path), str(tmp_path / "out"), f"--size={size}"]) == 1
    assert "size must be" in capsys.readouterr().err and not (tmp_path / "out").exists()
