"""The client against a peer written by hand, over real sockets."""

import contextlib
import json
import signal
import socket
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from carl_peer import SMALL, Peer
from hypothesis import given, settings
from hypothesis import strategies as st
from processes import started, wait_until

import envcore
from envcore_carla import AddressError, CarlaConfig, CarlaEnv, EarlyResetError, ProtocolError
from envcore_carla.addresses import HAS_SOCKET_FILES
from envcore_carla.protocol import Codec

CARL = "carla/CaRL-v0"


def free_endpoint():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def wire(comm):
    """Envs and peers that meet on socket files, or over TCP where there are none."""
    tcp = {} if HAS_SOCKET_FILES else {1: free_endpoint(), 2: free_endpoint()}
    with contextlib.ExitStack() as stack:

        def env(port=1, **options):
            place = {"comm_dir": comm, "endpoint": tcp.get(port)}
            options = {**place, "timeout": 5, "connect_timeout": 5, **options}
            return stack.enter_context(CarlaEnv(port, options.pop("config", SMALL), **options))

        def peer(port=1, address=None, **options):
            made = Peer(address or tcp.get(port) or f"ipc://{comm}/{port}.lock", **options)
            stack.callback(made.close)
            return made

        def running(**options):
            made = env(**options), peer()
            made[1].frame(1)
            made[0].reset()
            return made

        def batch(**options):
            options["endpoints"] = list(tcp.values()) or None
            envs = envcore.make_vec(
                CARL, 2, ports=[1, 2], comm_dir=comm, config=SMALL, connect_timeout=1, **options
            )
            stack.callback(envs.close)
            peers = peer(1), peer(2)
            peers[0].frame(1), peers[1].frame(2)
            assert marks(envs.reset()[0]) == [1, 2]
            return envs, *peers

        pool = stack.enter_context(ThreadPoolExecutor(1))
        yield SimpleNamespace(env=env, peer=peer, running=running, batch=batch, later=pool.submit)


def marks(obs):
    return obs["measurements"][..., 0].tolist()


@pytest.mark.parametrize("parts", [8, 9])
def test_bytes_on_the_wire(wire, parts):
    env, peer = wire.env(), wire.peer(parts=parts)
    peer.frame(1)
    obs, info = env.reset()
    assert obs in env.observation_space and info == {"n_steps": 101, "suggest": -1}
    assert obs["bev_semantics"].ravel().tolist() == list(range(1, 25))
    for mark, action in enumerate(
        ([0.5, -1], np.array([0.25, 1.0]), np.array([[0, 9], [1, 9]])[:, 0]), 2
    ):
        peer.frame(mark, truncated=mark == 4)
        obs, *rest = env.step(action)
        assert peer.action() == tuple(action)
        assert rest == [mark / 2, False, mark == 4, {"n_steps": mark + 100, "suggest": -mark}]
        assert obs["value_measurements"].tolist() == [0.5, 0.25, mark]
        assert all(array.flags.writeable for array in obs.values())
    peer.frame(9)
    assert marks(env.reset()[0]) == 9 and peer.is_silent()


@pytest.mark.posix
def test_config_handshake_for_each_simulator(wire, comm):
    env = wire.env(
        config=SimpleNamespace(**SMALL, reward_type="simple", frame_rate=20), send_config=True
    )
    for mark in (1, 2):
        reset = wire.later(env.reset)
        desk = wire.peer(address=f"ipc://{comm}/1.conf_lock", greet=False)
        sent = json.loads(desk.socket.recv_string())
        assert sent["py/object"] == "argparse.Namespace"
        assert (sent["reward_type"], sent["obs_num_channels"], sent["action_space_dim"]) == (
            "simple",
            2,
            2,
        )
        desk.socket.send_string("Config received.")
        peer = wire.peer()
        peer.frame(mark)
        assert marks(reset.result(10)[0]) == mark
        peer.close(), time.sleep(0.1)
    assert (env.metadata["render_fps"], CarlaEnv.metadata["render_fps"]) == (20, 10)
    env.close()
    assert not list(comm.iterdir())


@pytest.mark.posix
def test_no_simulator(wire, comm):
    with pytest.raises(TimeoutError, match=f"{comm}/1.lock for a simulator's greeting"):
        wire.env(connect_timeout=0.1).reset()


@pytest.mark.posix
def test_ctrl_c_ends_a_wait(comm):
    code = f"import envcore_carla; envcore_carla.CarlaEnv(1, comm_dir={str(comm)!r}).reset()"
    with started(sys.executable, "-c", code, stderr=subprocess.PIPE) as child:
        wait_until((comm / "1.lock").exists)
        time.sleep(0.2)
        child.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
    assert not list(comm.iterdir())


def test_a_late_frame_answers_no_later_action(wire):
    env, peer = wire.running(timeout=0.3)
    with pytest.raises(TimeoutError, match="the frame that answers an action"):
        env.step([0, 1])
    peer.frame(2)
    with pytest.raises(envcore.ResetNeededError):
        env.step([1, 1])
    peer.frame(3, terminated=True), peer.frame(4)
    assert marks(env.reset()[0]) == 4
    assert [peer.action(), peer.action()] == [(0, 1), (0, -1)] and peer.is_silent()


@pytest.mark.posix
def test_a_new_simulator_replaces_one_that_stalls(wire):
    env, stalled = wire.running(timeout=0.3)
    with pytest.raises(TimeoutError):
        env.step([0, 1])
    fresh = wire.peer()
    fresh.frame(7)
    assert marks(env.reset()[0]) == 7
    stalled.frame(2), fresh.frame(8)
    assert marks(env.step([0, 0])[0]) == 8


@pytest.mark.parametrize("transport", [pytest.param("ipc", marks=pytest.mark.posix), "tcp"])
def test_a_crash_and_restart_while_the_trainer_is_away(wire, comm, transport):
    address = free_endpoint() if transport == "tcp" else f"ipc://{comm}/x"
    env = wire.env(endpoint=address.replace("127.0.0.1:", ""))
    for mark in (1, 2, 3):
        peer = wire.peer(address=address)
        peer.frame(mark), time.sleep(0.2)
        assert marks(env.reset()[0]) == mark
        peer.close(), time.sleep(0.5 if transport == "tcp" else 0.02)


def test_reset_twice_gives_the_same_observation(wire):
    env, peer = wire.running()
    env.reset()[0]["measurements"][:] = 0
    assert marks(env.reset()[0]) == 1 and peer.is_silent()


def test_early_reset_raises_on_request_and_the_episode_goes_on(wire):
    env, peer = wire.running(early_reset="error")
    peer.frame(2), env.step([0, 0])
    with pytest.raises(EarlyResetError, match="drain"):
        env.reset()
    peer.frame(3)
    assert marks(env.step([0, 0])[0]) == 3


def test_draining_is_bounded(wire):
    env, peer = wire.running(max_drain_steps=3)
    for mark in range(2, 7):
        peer.frame(mark)
    env.step([1, 1])
    with pytest.raises(TimeoutError, match="max_drain_steps=3"):
        env.reset()
    assert [peer.action() for _ in range(4)] == [(1, 1), *[(0, -1)] * 3] and peer.is_silent()


def test_a_route_that_ends_before_its_first_step_is_passed_over(wire):
    env, peer = wire.env(), wire.peer()
    peer.frame(1, terminated=True), peer.frame(2, truncated=True), peer.frame(3)
    assert marks(env.reset()[0]) == 3 and peer.is_silent()


def test_bad_steps_send_nothing(wire):
    env, peer = wire.env(), wire.peer()
    with pytest.raises(envcore.ResetNeededError):
        env.step([0, 0])
    peer.frame(1), env.reset()
    for action in ([np.nan, 0], [0, 0, 0]):
        with pytest.raises(envcore.ActionError):
            env.step(action)
    peer.frame(2, terminated=True), env.step([0, 1])
    with pytest.raises(envcore.ResetNeededError):
        env.step([0, 0])
    assert peer.action() == (0, 1) and peer.is_silent()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda parts: [*parts[:8], (7).to_bytes(8, sys.byteorder)], "count 2, but got 7"),
        (lambda parts: parts[:5], "9 parts .* got 5"),
        (lambda parts: [bytes(36), *parts[1:]], "24 bytes of bev_semantics.* 36.*obs_num_channels"),
        (
            lambda parts: [*parts[:2], bytes(40), *parts[3:]],
            "12 bytes.* 40.*num_value_measurements",
        ),
    ],
)
def test_protocol_errors_and_recovery(wire, change, message):
    env, peer = wire.running()
    peer.frame(2, change=change)
    with pytest.raises(ProtocolError, match=message):
        env.step([0, 0])
    if not HAS_SOCKET_FILES:  # over TCP it would connect again, in the newcomer's place
        peer.close()
    wire.peer().frame(5)
    assert marks(env.reset()[0]) == 5


def test_message_size_is_capped(wire):
    env, peer = wire.running()
    peer.frame(2, change=lambda parts: [bytes(65 * 2**20), *parts[1:]])
    with pytest.raises(envcore.EnvcoreError, match="cap of 64 MiB"):
        env.step([0, 0])


@pytest.mark.posix
def test_a_live_port_is_refused_and_a_stale_file_is_not(wire, comm):
    comm.mkdir()
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(comm / "1.lock"))
    env, peer = wire.running()
    rival = wire.env()
    with pytest.raises(AddressError, match="in use"):
        rival.reset()
    rival.close()
    peer.frame(2)
    assert marks(env.step([0, 0])[0]) == 2
    peer.close(), time.sleep(0.1), wire.peer().frame(3)
    assert marks(env.reset()[0]) == 3


@pytest.mark.posix
def test_unusable_addresses_and_configs(wire, comm):
    with pytest.raises(AddressError, match="too long"):
        wire.env(comm_dir=comm / ("x" * 120))
    with pytest.raises(envcore.OptionError, match="Did you mean 'obs_num_channels'"):
        wire.env(config={"obs_num_chanels": 3})
    comm.mkdir()
    (comm / "1.lock").write_text("notes")
    with pytest.raises(AddressError, match="not a socket"):
        wire.env().reset()
    assert (comm / "1.lock").read_text() == "notes"


@pytest.mark.posix
def test_folder_is_private_and_close_empties_it(wire, comm):
    env, _ = wire.running()
    assert stat.S_IMODE(comm.stat().st_mode) == 0o700
    env.close(), env.close()
    assert not list(comm.iterdir())


SIZES = [24, 32, 12, 4, 1, 1, 4, 4, 8]
right_sized = st.tuples(*(st.binary(min_size=n, max_size=n) for n in SIZES)).map(list)


@settings(max_examples=300)
@given(parts=right_sized, place=st.slices(9), junk=st.lists(st.binary(max_size=40), max_size=3))
def test_decoder_gives_a_frame_or_our_error(parts, place, junk):
    parts[place.start : place.stop] = junk
    config = CarlaConfig(**SMALL)
    if list(map(len, parts)) in (SIZES, SIZES[:8]):
        assert Codec(config).decode(parts).obs["bev_semantics"].tobytes() == parts[0]
    else:
        with pytest.raises(ProtocolError):
            Codec(config).decode(parts)


def test_batch_sends_all_actions_before_it_waits(wire):
    envs, first, second = wire.batch()
    step = wire.later(envs.step, [[0, 1], [1, 0]])
    assert (second.action(), first.action()) == ((1, 0), (0, 1))
    second.frame(4), first.frame(3)
    assert marks(step.result(10)[0]) == [3, 4]


def test_batch_raises_by_default(wire):
    envs, first, second = wire.batch()
    first.frame(3), second.close()
    with pytest.raises(
        TimeoutError, match=r"Env 1: .*2\.lock" if HAS_SOCKET_FILES else "Env 1: .*tcp"
    ):
        envs.step(np.zeros((2, 2)))
    with pytest.raises(envcore.ResetNeededError):
        envs.step(np.zeros((2, 2)))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_batch_truncates_until_the_simulator_is_back(wire, mode):
    envs, first, second = wire.batch(on_failure="truncate", autoreset_mode=mode)
    second.close()
    for mark in range(3, 200):
        first.frame(mark)
        obs, reward, terminated, truncated, info = envs.step(np.zeros((2, 2)))
        assert (marks(obs)[0], reward.tolist(), terminated.any()) == (mark, [mark / 2, 0], False)
        if mode == "Disabled":
            obs = envs.reset(options={"reset_mask": truncated})[0]
        if marks(obs)[1] == 50:
            break
        assert truncated.tolist() == info["simulator_failed"].tolist() == [False, True]
        if mark == 5:
            second = wire.peer(2)
            second.frame(50)
        time.sleep(0.01)
    first.frame(7), second.frame(51)
    obs, _, _, truncated, info = envs.step(np.ones((2, 2)))
    assert marks(obs) == [7, 51] and second.action() == (1, 1)
    assert not (truncated | info["simulator_failed"]).any()


def test_batch_gives_up_when_every_simulator_stays_away(wire):
    envs, first, second = wire.batch(on_failure="truncate")
    first.close(), second.close()
    assert envs.step(np.zeros((2, 2)))[3].all()
    with pytest.raises(TimeoutError, match="Every simulator"):
        envs.step(np.zeros((2, 2)))
