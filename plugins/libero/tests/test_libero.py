"""What users do with the ids: list, make, score, film, resume and compare."""

import collections
import json

import gymnasium
import numpy as np
import processes
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import envcore
from envcore.evaluation.intervals import share_interval
from envcore.evaluation.selecting import select_ids
from envcore.toolkit.cache import cache_folder
from envcore.toolkit.spares import keeping_spares
from envcore_libero.picking import _ERRANDS
from envcore_libero.tasks import TASKS

pytestmark = [pytest.mark.posix, pytest.mark.slow]

ID, SOUP, STATE = "libero/spatial_0-v0", "libero/object_0-v0", {"obs_type": "state"}
SCRIPTED = "envcore_libero:scripted"


@pytest.fixture(scope="module", autouse=True)
def shared_workers():
    with keeping_spares():
        yield


def test_the_ids_groups_and_sentences():
    assert collections.Counter(gymnasium.spec(one).max_episode_steps for one in TASKS) == {
        **dict.fromkeys((220, 280, 300, 520), 10),
        400: 90,
    }
    assert select_ids("libero/@standard") == list(TASKS)[:40]
    assert select_ids("libero/@10") == [f"libero/10_{index}-v0" for index in range(10)]
    assert TASKS["libero/90_0-v0"].sentence == "close the top drawer of the cabinet"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"protocol": "pi0"}, "openvla"),
        ({"cameras": "agentview"}, "must be a list"),
        ({"cameras": ["wrist"]}, "robot0_eye_in_hand"),
        ({"depth": True, **STATE}, "has no pictures"),
        ({"protcol": "openpi"}, "protocol"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(envcore.OptionError, match=words):
        envcore.make(ID, **options)


@pytest.mark.parametrize(("given", "steps"), [(None, 280), (220, 220)])
def test_lerobots_time_limit_yields_to_the_users(given, steps):
    options = {"protocol": "lerobot", "num_workers": 1, **STATE}
    options |= {"max_episode_steps": given} if given else {}
    with gymnasium.make(ID, **options) as env:
        assert env.spec.max_episode_steps == steps
    envs = gymnasium.make_vec(ID, 2, **options)
    envs.close()
    assert envs.max_episode_steps == steps


def test_a_seed_decides_its_episode_in_any_order_and_repeats_after_fifty():
    with envcore.make(ID, **STATE) as env:
        firsts = [env.reset(seed=seed) for seed in (4, 1, 54, 4)]
        states = [obs["object-state"] for obs, _ in firsts]
    assert_array_equal(states[0], states[2]), assert_array_equal(states[0], states[3])
    assert not np.array_equal(*states[:2])
    assert firsts[0][1] == {"is_success": False, "prompt": TASKS[ID].sentence}


def test_a_suite_counts_each_episode_also_when_it_is_resumed_and_compared(tmp_path):
    ids, given = [SOUP, "libero/object_2-v0"], {"options": STATE, "out": tmp_path}
    envcore.evaluate_suite(ids, SCRIPTED, episodes=1, trajectories=True, **given)
    result = envcore.evaluate_suite(ids, SCRIPTED, episodes=2, trajectories=True, **given)
    assert result.tasks[SOUP].reused == 1
    assert result.overall == {"mean": 1, "ci95": share_interval([1] * 4)}
    assert envcore.compare([tmp_path])["runs"][0]["ci95"] == result.overall["ci95"]
    kept = envcore.load_trajectory(tmp_path, 1, task=SOUP)
    assert_array_equal(kept["qpos"].shape, [result.tasks[SOUP].episodes[1]["length"] + 1, 58])


def test_one_task_under_two_protocols_shares_its_starts():
    tasks = {"option.protocol": ["openpi", "openvla"]}
    result = envcore.evaluate_suite(SOUP, tasks=tasks, options=STATE, episodes=2, max_steps=1)
    assert result.overall["ci95"] == pytest.approx(share_interval([0] * 2))


def test_the_scripted_policy_refuses_what_it_cannot_do():
    with pytest.raises(envcore.PolicyError, match="only these tasks"):
        envcore.evaluate("libero/object_1-v0", SCRIPTED, options=STATE, episodes=1)


def test_a_film_is_upright_and_nothing_is_written_outside_the_cache(tmp_path):
    home, work = tmp_path / "home", tmp_path / "work"
    home.mkdir(), work.mkdir()
    variables = {"HOME": home, "ENVCORE_CACHE": cache_folder().absolute(), "XDG_CACHE_HOME": None}
    words = ["run", SOUP, "--episodes=1", "--max-steps=2", "--video=film.gif", "--json"]
    done = processes.python("-m", "envcore", *words, cwd=work, env=variables)
    assert json.loads(done.stdout)["worker_versions"]["robosuite"] == "1.4.1"
    assert "torch" not in json.loads(done.stdout)["worker_versions"]
    assert [one.name for one in (*home.iterdir(), *work.iterdir())] == ["film.gif"]
    frame = np.asarray(Image.open(work / "film.gif").convert("L"))
    assert frame[:8, :80].mean() + 20 < frame[-8:, :80].mean()  # a dark wall over a pale floor


def test_the_default_number_of_workers_fits_the_memory(monkeypatch):
    monkeypatch.setattr("envcore.isolated.simulator.usable_cores", lambda: 64)
    monkeypatch.setattr("envcore.isolated.simulator.memory_limit", lambda: 2 * 2**30)
    envs = envcore.make_vec(SOUP, 16, **STATE)
    envs.close()
    assert envs.options.num_workers == 1
    with pytest.raises(envcore.errors.BatchTooLargeError, match="num_workers to 3 or fewer"):
        envcore.make_vec(SOUP, 16, num_workers=4, **STATE)


@pytest.mark.long
def test_the_scripted_policy_mostly_succeeds_on_each_of_its_tasks():
    ids = [f"libero/{name}-v0" for name in _ERRANDS]
    tasks = envcore.evaluate_suite(ids, SCRIPTED, options=STATE, episodes=5).tasks
    rates = {name: one.summary["metrics"]["success"]["mean"] for name, one in tasks.items()}
    assert min(rates.values()) >= 0.8, rates


@pytest.mark.long
def test_ray_gives_the_same_rows():
    given = {"options": STATE, "episodes": 3}
    on_ray = envcore.evaluate(SOUP, SCRIPTED, ray="local", workers=2, **given)
    assert on_ray.episodes == envcore.evaluate(SOUP, SCRIPTED, **given).episodes
