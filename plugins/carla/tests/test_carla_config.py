"""The config, and the handshake as CaRL's simulator does it."""

import contextlib
import dataclasses
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonpickle
import numpy as np
import pytest
import zmq
from carl_peer import SMALL, Peer
from processes import command, printed_by, started

import envcore
from envcore_carla import CarlaConfig, CarlaEnv, follow_route
from envcore_carla.errors import ProtocolError
from envcore_carla.picture import bird_eye


class GlobalConfig:
    def __init__(self):
        vars(self).update(SMALL, use_value_measurements=True, original_frame_rate=20.0)
        self.reward_type, self.history_idx, self.wandb_entity = "simple_reward", [-16, -11], None
        self.normal_dist_init, self.ports = ((0, -2), (0, -2)), (5555,)


@contextlib.contextmanager
def resetting(env):
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(env.reset)


def take_config(comm):
    desk = Peer(f"ipc://{comm}/1.conf_lock", greet=False)
    config = vars(jsonpickle.decode(desk.socket.recv_string(), keys=False))
    desk.socket.send_string("Config received port: 1")
    return desk, config


def start_simulator(env, comm):
    with resetting(env) as reset:
        desk, config = take_config(comm)
        peer = Peer(f"ipc://{comm}/1.lock")
        desk.close(), peer.frame(7)
        assert reset.result(30)[0]["measurements"][0] == 7
    return peer, config


@pytest.mark.parametrize("form", ["object", "mapping", "json", "utf-8-sig", "utf-16"])
@pytest.mark.posix
def test_every_field_arrives_intact_at_each_restart(form, comm, tmp_path):
    text, file = jsonpickle.encode(GlobalConfig(), indent=2, keys=False), tmp_path / "config.json"
    given = {"object": GlobalConfig(), "mapping": vars(GlobalConfig()), "json": json.loads(text)}
    if form not in given:
        file.write_text(text, form)
    with CarlaEnv(1, given.get(form, file), comm_dir=comm, connect_timeout=30) as env:
        for _ in range(2):
            peer, config = start_simulator(env, comm)
            assert config == CarlaConfig().fields | vars(GlobalConfig())
            peer.close()
            with pytest.raises(TimeoutError):
                env.step([0, 0])


def test_a_file_is_never_decoded_and_a_bad_one_is_named(tmp_path):
    call = {"py/reduce": [{"py/function": "os.mkdir"}, {"py/tuple": [str(tmp_path / "made")]}]}
    (file := tmp_path / "config.json").write_text(json.dumps({"logdir": call}))
    CarlaEnv(config=file, endpoint="tcp://5555").close()
    assert CarlaConfig.of(file).others == {"logdir": call} and not (tmp_path / "made").exists()
    for text in ("", "[1]", '{"frame_rate": 1', " " * 2**21):
        file.write_text(text)
        with pytest.raises(envcore.DataError, match=r"config\.json"):
            CarlaConfig.of(file)
    for field in ("use_value_measurements", "reward_type", "original_frame_rate"):
        assert CarlaConfig.of({field: 1}).fields[field] == 1
    assert CarlaConfig.of({"action_space_min": 0}).action_space_min == 0


@pytest.mark.parametrize("greets", [False, True])
@pytest.mark.posix
def test_a_death_after_the_config_is_reported_as_that(comm, greets):
    with CarlaEnv(1, SMALL, comm_dir=comm, connect_timeout=60) as env, resetting(env) as reset:
        desk, _ = take_config(comm)
        if greets:
            peer = Peer(f"ipc://{comm}/1.lock")
            time.sleep(0.3), peer.close()
        desk.close()
        with pytest.raises(TimeoutError, match="died after it took the config"):
            reset.result(90)


@pytest.mark.posix
def test_a_trainer_that_sends_its_own_config_is_left_alone_until_a_restart(comm):
    comm.mkdir()
    with CarlaEnv(1, SMALL, comm_dir=comm, connect_timeout=30) as env:
        with zmq.Context() as context, context.socket(zmq.PAIR) as trainer, resetting(env) as reset:
            trainer.linger, trainer.sndtimeo = 0, 30_000
            trainer.bind(f"ipc://{comm}/1.conf_lock")
            desk = Peer(f"ipc://{comm}/1.conf_lock", greet=False)
            trainer.send(b"its own")
            assert desk.socket.recv() == b"its own"
            first = Peer(f"ipc://{comm}/1.lock")
            desk.close(), first.frame(1), reset.result(30)
        first.close()
        with pytest.raises(TimeoutError):
            env.step([0, 0])
        with resetting(env) as reset:
            desk = Peer(f"ipc://{comm}/1.conf_lock", greet=False)
            with pytest.raises(envcore.OptionError, match="send_config=True"):
                reset.result(30)
            desk.close()


@pytest.mark.parametrize("option", ["send_config", "endpoint"])
@pytest.mark.posix
def test_no_config_is_offered_when_declined_or_with_an_endpoint(comm, option):
    options = {option: {"send_config": False, "endpoint": f"ipc://{comm}/1.lock"}[option]}
    with CarlaEnv(1, comm_dir=comm, connect_timeout=0.1, **options) as env:
        with pytest.raises(TimeoutError, match="waits for a config, and this env sends none"):
            env.reset()
        assert [file.name for file in comm.iterdir()] == ["1.lock"]


@pytest.mark.posix
def test_the_documented_example_drives_a_simulator_that_waits(comm):
    page = (Path(__file__).parents[3] / "docs/carla.md").read_text()
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    use = "env.reset(); print(env.step([0, 1])[0]['bev_semantics'].shape)"
    with started(command("envcore-carla"), "standin", "--receive-config", cwd=comm.parent):
        assert printed_by(example + use, cwd=comm.parent) == "(10, 256, 256)\n"


def test_each_set_up_is_drawn_in_its_own_order():
    carl = dataclasses.replace(CarlaConfig.carl(), frame_rate=20)
    assert (carl.bev_shape, carl.num_value_measurements) == ((10, 256, 256), 10)
    assert carl.fields["use_ttc"] and CarlaConfig.roach() == CarlaConfig()
    walker_on_a_shoulder, roach_walker = np.zeros((2, 15, 1, 1), np.uint8)
    walker_on_a_shoulder[[4, 9]] = roach_walker[10] = 255
    assert np.array_equal(bird_eye(walker_on_a_shoulder[:10], True), bird_eye(roach_walker))
    with envcore.make("carla/StandIn-v0", config=carl, render_mode="rgb_array") as env:
        obs, _ = env.reset(seed=0)
        for _ in range(60):
            obs = env.step(follow_route(obs))[0]
        vehicles = obs["bev_semantics"][3] > 0
        assert vehicles.any() and not obs["bev_semantics"][4:].any()
        assert (env.render()[vehicles] == (60, 130, 255)).all()


@pytest.mark.posix
@pytest.mark.parametrize("config", [None, CarlaConfig.roach()])
def test_roach_is_sent_as_its_training_script_sets_it(config, comm):
    with CarlaEnv(1, config, comm_dir=comm, connect_timeout=30) as env, resetting(env) as reset:
        desk, sent = take_config(comm)
        peer = Peer(f"ipc://{comm}/1.lock")
        desk.close(), peer.frame(7)
        with pytest.raises(ProtocolError):  # this peer's pictures are tiny
            reset.result(30)
        peer.close()
    assert sent["penalize_yellow_light"] is sent["use_value_measurements"] is False
    assert sent["use_history"] is True
