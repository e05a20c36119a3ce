import copy
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from processes import python

import envcore
from envcore_baselines_norm import (
    ClipActions,
    DetachedTwinError,
    NonFiniteError,
    Normalize,
    RunningStats,
    make_train_test,
)

DATA = Path(__file__).parent / "data"
EXACT = {"rtol": 0, "atol": 1e-9}


class Playback(gymnasium.Env):
    """One column of the recording."""

    observation_space, action_space = Box(-np.inf, np.inf, (6,), np.float64), Discrete(1)

    def __init__(self, recorded, prefix, column):
        self.rows = {
            key: recorded[f"{prefix}_{key}"][:, column]
            for key in ("step_obs", "reward", "done", "start_obs")
        }
        self.time = 0

    def reset(self, *, seed=None, options=None):
        return self.rows["start_obs"][self.time], {}

    def step(self, action):
        self.time += 1
        return *(self.rows[key][self.time - 1] for key in ("step_obs", "reward", "done")), False, {}


class Counter(gymnasium.Env):
    """Observes its step count and pays 1, until `length`. `poison` replaces one result."""

    observation_space, action_space = Box(0, 99, (1,), np.int64), Box(-1, 1, (2,))

    def __init__(self, length=3):
        self.length, self.poison, self.actions = length, {}, []

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.array([0]), {}

    def step(self, action):
        self.time += 1
        self.actions.append(action)
        return (
            np.array([self.time]),
            self.poison.pop("reward", 1.0),
            self.time == self.length,
            False,
            {},
        )


def counters(lengths, mode=AutoresetMode.NEXT_STEP):
    return SyncVectorEnv([lambda n=n: Counter(n) for n in lengths], autoreset_mode=mode)


def advance(envs, steps):
    return [envs.step(np.zeros(envs.action_space.shape, np.float32)) for _ in range(steps)]


def numbers(wrapper):
    return [
        np.ravel(getattr(s, f)).tolist()
        for s in (wrapper.obs_stats, wrapper.return_stats)
        for f in ("mean", "var", "count")
    ]


def test_the_recording():
    folder = os.environ.get("ENVCORE_REFERENCE")
    recorded = dict(
        np.load(Path(folder, "normalize.npz") if folder else DATA / "recording_excerpt.npz")
    )

    def batch(prefix, size):
        return SyncVectorEnv(
            [lambda i=i: Playback(recorded, prefix, i) for i in range(size)],
            autoreset_mode="SameStep",
        )

    train = envcore.wrap(batch("train", 4), "baselines_norm/normalize")
    pair = {"train": train, "test": train.twin(batch("test", 2))}
    for prefix, envs in pair.items():
        assert_allclose(envs.reset()[0], recorded[f"{prefix}_out_obs"][0], **EXACT)
    for step in range(len(recorded["train_reward"])):
        for prefix, envs in pair.items():
            obs, reward, _, _, info = envs.step(np.zeros(envs.num_envs, int))
            assert_allclose(obs, recorded[f"{prefix}_out_obs"][step + 1], **EXACT)
            assert_allclose(reward, recorded[f"{prefix}_out_reward"][step], **EXACT)
            assert_array_equal(info["original_reward"], recorded[f"{prefix}_reward"][step])
    for key in recorded.keys() & {"obs_mean", "obs_var", "obs_count", "return_var", "return_count"}:
        kind, field = key.split("_")
        assert_allclose(getattr(getattr(train, f"{kind}_stats"), field), recorded[key], **EXACT)


@given(
    data=arrays(float, st.tuples(st.integers(0, 30), st.just(2)), elements=st.floats(-100, 100)),
    cut=st.integers(0, 30),
)
def test_merged_statistics_equal_those_of_the_joined_data(data, cut):
    left, right, whole = (RunningStats((2,)) for _ in range(3))
    left.update(data[:cut]), right.update(data[cut:]), whole.update(data)
    left.merge(right)
    assert_allclose(
        [*left.mean, *left.var, left.count],
        [*whole.mean, *whole.var, whole.count],
        rtol=1e-9,
        atol=1e-9,
    )


@given(lengths=st.lists(st.integers(1, 5), min_size=1, max_size=4), steps=st.integers(1, 20))
def test_next_step_counts_exactly_the_real_steps(lengths, steps):
    envs = Normalize(counters(lengths), gamma=0.5)
    envs.reset()
    advance(envs, steps)
    times = [t for n in lengths for step in range(1, steps + 1) if (t := step % (n + 1))]
    expected = RunningStats()
    expected.update([2 - 0.5 ** (t - 1) for t in times])
    assert_allclose(
        np.ravel(numbers(envs)[3:]), [expected.mean, expected.var, expected.count], **EXACT
    )


@given(
    mode=st.sampled_from(["NextStep", "SameStep"]),
    before=st.integers(0, 9),
    new_wrapper=st.booleans(),
)
def test_saving_and_loading_in_mid_run_changes_nothing(tmp_path_factory, mode, before, new_wrapper):
    path = tmp_path_factory.mktemp("stats") / "stats.npz"
    plain, saved = (Normalize(counters([2, 5], mode), gamma=0.9) for _ in range(2))
    for envs in (plain, saved):
        envs.reset(), advance(envs, before)
    saved.save(path)
    saved = Normalize(saved.env) if new_wrapper else saved
    saved.load(path)
    for ours, theirs in zip(advance(saved, 6), advance(plain, 6), strict=True):
        assert_array_equal(ours[0], theirs[0])
        assert_array_equal(ours[1], theirs[1])


@given(steps=st.integers(0, 12))
def test_twin_reads_live_and_never_updates(tmp_path_factory, steps):
    path = tmp_path_factory.mktemp("stats") / "stats.npz"
    train = Normalize(counters([3, 4]))
    twin = train.twin(Counter(99))
    train.reset(), advance(train, 3), train.save(path)
    before = numbers(train)
    twin.reset(), advance(twin, steps)
    assert numbers(train) == before
    train.obs_stats = SimpleNamespace(mean=[4], var=[4], count=9)
    assert twin.reset()[0] == pytest.approx([-2])
    train.load(path)
    assert numbers(twin) == before
    with pytest.raises(envcore.OptionError, match="twin"):
        twin.training = True


@given(
    rows=st.sampled_from([1, 1023, 1024, 1040]),
    offset=st.sampled_from([0, 20, 1e8]),
    dtype=st.sampled_from("fd"),
)
def test_large_batches_equal_plain_numpy(rows, offset, dtype):
    data = np.random.default_rng(rows).normal(offset, 1, (rows, 3, 4)).astype(dtype)
    env = Counter()
    env.observation_space = Box(-np.inf, np.inf, (3, 4), np.dtype(dtype))
    env = Normalize(env, clip_obs=2)
    env.obs_stats.count = 0
    env.obs_stats.update(data)
    mean, var = data.mean(axis=0, dtype=float), data.var(axis=0, dtype=float)
    assert_allclose([env.obs_stats.mean, env.obs_stats.var], [mean, var], rtol=1e-10, atol=1e-12)
    expected = ((data - env.obs_stats.mean) / np.sqrt(var + 1e-8)).clip(-2, 2)
    assert_allclose(env.normalize_obs(data), expected, atol=1e-6)


def test_final_obs_is_normalised_but_not_counted():
    envs = Normalize(counters([2], "SameStep"))
    envs.reset()
    info = advance(envs, 2)[-1][4]
    assert envs.obs_stats.mean == pytest.approx([1 / 3], abs=1e-3)
    assert_allclose(
        info["final_obs"][0], (2 - envs.obs_stats.mean) / np.sqrt(envs.obs_stats.var), rtol=1e-6
    )
    assert (info["original_obs"].tolist(), info["original_final_obs"][0].tolist()) == ([[0]], [2])


@pytest.mark.parametrize("mode", ["Disabled", "NextStep"])
def test_masked_reset_counts_and_zeroes_only_its_envs(mode):
    envs = Normalize(counters([2, 9], mode), gamma=1)
    envs.reset(), advance(envs, 2)
    envs.reset(options={"reset_mask": np.array([True, False])})
    assert envs.obs_stats.count == pytest.approx(6.0001)  # all but the last observation
    advance(envs, 1)
    assert envs.return_stats.mean == pytest.approx(np.mean([1, 1, 2, 2, 1, 3]), abs=1e-3)


class Camera(gymnasium.Env):
    action_space = Discrete(1)
    observation_space = Dict(
        image=Box(0, 255, (4, 4, 3), np.uint8), speed=Box(0, 99, (2,), np.float16), gear=Discrete(3)
    )

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}


def test_dict_observations_and_the_declared_space():
    env = Normalize(Camera(), clip_obs=0.1)
    obs, info = env.reset()
    assert list(env.obs_stats) == ["speed"] and obs["speed"].dtype == np.float16
    assert_array_equal(obs["image"], info["original_obs"]["image"])
    assert obs in env.observation_space and env.observation_space["speed"].high[0] == np.float16(
        0.1
    )
    envs = Normalize(SyncVectorEnv([Camera] * 2), keys=["image"])
    assert envs.reset()[0] in envs.observation_space
    assert envs.single_observation_space["image"].dtype == np.float32
    with pytest.raises(envcore.OptionError, match="Did you mean 'speed'"):
        Normalize(Camera(), keys=["sped"])


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
@pytest.mark.filterwarnings("ignore:overflow")
def test_bad_values_name_the_env_and_leave_the_statistics(value):
    envs = Normalize(counters([9, 9, 9]))
    envs.reset(), advance(envs, 2)
    before = numbers(envs)
    envs.env.envs[1].poison["reward"] = value
    with pytest.raises(NonFiniteError, match="reward of env 1"):
        advance(envs, 1)
    assert numbers(envs) == before
    assert np.isfinite(advance(envs, 1)[0][1]).all()

    def spoil(obs):
        return obs * np.array([[1], [1], [value]])

    spoilt = Normalize(gymnasium.wrappers.vector.TransformObservation(envs.env, spoil))
    with pytest.raises(NonFiniteError, match="observation of env 2"):
        advance(spoilt, 1)
    assert spoilt.return_stats.count == spoilt.obs_stats.count == 1e-4


def test_unfit_files_are_refused_and_change_nothing(tmp_path):
    envs = Normalize(counters([3]))
    envs.reset(), advance(envs, 2), envs.save(tmp_path / "good")
    Normalize(gymnasium.make("Pendulum-v1"), clip_obs=1).save(tmp_path / "shape")
    (tmp_path / "cut").write_bytes((tmp_path / "good").read_bytes()[:-40])
    good = dict(np.load(tmp_path / "good"))
    np.savez(tmp_path / "new.npz", **{**good, "format_version": 2})
    np.savez(tmp_path / "pickle.npz", **{**good, "returns": np.array([{}])})
    before = numbers(envs), envs.options
    for name, message in {
        "shape": "another env",
        "cut": "cut off",
        "new.npz": "Upgrade",
        "pickle.npz": "pickle",
        "no": "missing",
    }.items():
        with pytest.raises(envcore.DataError, match=message):
            envs.load(tmp_path / name)
    assert (numbers(envs), envs.options) == before


def test_stored_file_of_version_1_brings_its_options():
    train = Normalize(counters([3]))
    twin = train.twin(counters([3, 3]))
    train.load(DATA / "stats_v1.npz")
    assert numbers(twin)[:3] == [[1.5], [4.0], [100.0]]
    assert twin.options.gamma == 0.9 and twin.observation_space == Box(-5, 5, (2, 1))


def test_a_crash_during_save_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "stats.npz"
    code = f"""
import os, gymnasium, numpy, envcore_baselines_norm as norm
env = norm.Normalize(gymnasium.make("Pendulum-v1"))
env.save({str(path)!r})
env.reset()
numpy.savez = lambda file, **_: (file.write(b"PK"), file.flush(), os.kill(os.getpid(), 9))
env.save({str(path)!r})
"""
    python("-c", code, exits=-signal.SIGKILL if os.name == "posix" else 9)
    env = Normalize(gymnasium.make("Pendulum-v1"))
    env.reset(), env.load(path)
    assert env.obs_stats.count == 1e-4


def test_import_freeze_and_invert():
    theirs = gymnasium.wrappers.NormalizeObservation(gymnasium.make("Pendulum-v1"))
    theirs.reset(seed=0), advance(theirs, 20)
    theirs.update_running_mean = False
    env = Normalize.from_stats(
        gymnasium.make("Pendulum-v1"),
        theirs.obs_rms,
        SimpleNamespace(mean=0, var=16, count=5),
        training=False,
    )
    env = copy.deepcopy(env)
    obs, info = env.reset(seed=0)
    assert_allclose(obs, theirs.reset(seed=0)[0], rtol=1e-4)
    assert_allclose(env.unnormalize_obs(obs), info["original_obs"], rtol=1e-5)
    assert env.normalize_reward(2.0) == pytest.approx(0.5) == env.unnormalize_reward(0.125)
    assert env.obs_stats.count == theirs.obs_rms.count


def test_clip_actions():
    for env in (ClipActions(Counter()), envcore.wrap(counters([3]), "baselines_norm/clip_actions")):
        env.reset()
        env.step(np.reshape([np.nan, np.inf], env.action_space.shape))
        assert env.get_raw_env().actions[0].tolist() == [0, 1]
        with pytest.raises(envcore.ActionError, match="shape"):
            env.step(0.5)


@pytest.mark.parametrize("mode", ["sync", "async", "function"])
def test_make_train_test(mode):
    source = (lambda: gymnasium.make("Pendulum-v1")) if mode == "function" else "Pendulum-v1"
    extra = {} if mode == "function" else {"vectorization_mode": mode}
    train, test = make_train_test(source, num_envs=3, num_test_envs=2, clip_obs=5, **extra)
    train.reset(seed=0), test.reset(seed=0)
    assert train.step(np.full((3, 1), np.nan))[0] in train.observation_space
    assert test.obs_stats.count == pytest.approx(6.0001) and test.num_envs == 2
    assert isinstance(
        train.get_raw_env(), gymnasium.vector.AsyncVectorEnv if mode == "async" else gymnasium.Env
    )
    train.close(), test.close()


def test_wrapping_twice_is_refused():
    for inner in (
        gymnasium.Wrapper(Normalize(envcore.make("Pendulum-v1"))),
        gymnasium.vector.VectorWrapper(Normalize(envcore.make_vec("Pendulum-v1", 2))),
        gymnasium.make_vec("Pendulum-v1", 2, wrappers=[Normalize]),
    ):
        with pytest.raises(envcore.OptionError, match="scaled twice"):
            Normalize(inner)


@pytest.mark.parametrize("mode", ["NextStep", "Disabled", "single"])
def test_every_mode_counts_what_baselines_does(mode):
    def made(mode):
        if mode == "single":
            return Normalize(envcore.make("Pendulum-v1", max_episode_steps=3))
        return Normalize(envcore.make_vec("Pendulum-v1", autoreset_mode=mode, max_episode_steps=3))

    ours, theirs = made(mode), made("SameStep")
    action = np.ones(ours.action_space.shape, np.float32)
    ours.reset(seed=0), theirs.reset(seed=0)
    for step in range(1, 10):
        obs, expected = ours.step(action)[0], theirs.step(action.reshape(1, 1))[0]
        if step % 3 == 0:
            obs = ours.step(action)[0] if mode == "NextStep" else ours.reset()[0]
        assert_array_equal(obs.ravel(), expected.ravel())
    assert_array_equal(ours.obs_stats.var, theirs.obs_stats.var)


def test_a_twin_that_has_lost_its_partner_says_so(tmp_path):
    partner = Normalize(envcore.make("Pendulum-v1"))
    partner.reset(seed=0)
    partner.save(tmp_path / "stats.npz")
    twin = partner.twin(envcore.make("Pendulum-v1"))
    expected = twin.reset(seed=1)[0]
    for lost in (gymnasium.make(twin.spec), copy.deepcopy(twin)):
        with pytest.raises(DetachedTwinError, match="partner"):
            lost.reset(seed=1)
        lost.load(tmp_path / "stats.npz")
        assert_array_equal(lost.reset(seed=1)[0], expected)
    assert_array_equal(copy.deepcopy((partner, twin))[1].reset(seed=1)[0], expected)


@pytest.mark.posix
def test_a_twin_in_a_forked_worker_says_so():
    code = """if True:
        import gymnasium, envcore_baselines_norm as norm
        partner = norm.Normalize(gymnasium.make("Pendulum-v1"))
        make = lambda: partner.twin(gymnasium.make("Pendulum-v1"))
        gymnasium.vector.AsyncVectorEnv([make], context="fork").reset()
    """
    assert "cannot see its partner" in python("-c", code, exits=1).stderr
