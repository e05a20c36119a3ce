"""`envcore info` explains every id that we ship, and what it says is true."""

import contextlib
import textwrap

import processes
import pytest
from env_pages import require_true_defaults, require_true_indexes
from libero_setup import assets_folder

import envcore
from envcore.cli.main import main
from envcore.toolkit.hosting import REGISTRY
from envcore.toolkit.pages import read_page
from envcore.toolkit.spares import keeping_spares

INFOS = {info.id: info for plugin in REGISTRY.working() for info in plugin.catalog.envs}
TITLES = ["Task", "Observation", "Action", "Reward", "End", "Success", "Options", "Cite"]
QUICK = ("pusht/", "carla/", "aloha/Transfer", "metaworld/MT10", "metaworld/Reach-", "brax/Hopper")
QUICK += ("playground/CartpoleBalance-", "playground/Go1JoystickFlat")


def test_every_id_has_every_section_within_two_screens(capsys):
    assert len(INFOS) > 250
    for env_id, info in INFOS.items():
        assert list(page := read_page(env_id)) == TITLES, env_id
        assert (
            not info.max_episode_steps or f"{info.max_episode_steps:,} steps" in page["End"][0]
        ), env_id
        assert main(["info", env_id]) == 0
        lines = capsys.readouterr().out.splitlines()
        assert len(lines) <= 80 and max(map(len, lines[1:])) <= 100 and "$" not in "".join(lines), (
            env_id
        )


@pytest.mark.slow
def test_the_defaults_are_the_real_ones():
    for env_id in INFOS:
        require_true_defaults(env_id)


def test_info_loads_no_simulator_and_builds_nothing(tmp_path):
    code = """
    import sys
    from envcore.cli.main import main
    for one in "pusht/PushT brax/Ant playground/Go1Getup libero/90_3 carla/CaRL".split():
        main(["info", f"{one}-v0"])
    print({"jax", "mujoco", "numba", "zmq", "uv"} & set(sys.modules))
    """
    assert processes.printed_by(code, env={"ENVCORE_CACHE": tmp_path}).endswith("set()\n")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_all_adds_the_spaces_and_the_keys_of_the_config_and_the_model(capsys):
    assert main(["info", "playground/CartpoleBalance-v0", "--all"]) == 0
    printed = capsys.readouterr().out
    assert all(one in printed for one in ("Reward:", "(5,), float32", "ctrl_dt", "body_mass.cart"))


@pytest.fixture(scope="module")
def shared_workers():
    with keeping_spares():
        yield


def cases():
    """LIBERO's ids share their spaces, and Playground's are all tried by `make tasks`."""
    for env_id in (one for one, info in INFOS.items() if not info.needs_options):
        if env_id.startswith(QUICK):
            yield pytest.param(env_id, marks=pytest.mark.slow)
        elif env_id.startswith(("brax/", "aloha/", "metaworld/", "libero/goal_0")):
            yield pytest.param(env_id, marks=pytest.mark.long)


@pytest.mark.posix
@pytest.mark.parametrize("env_id", list(cases()))
def test_the_indexes_cover_the_real_spaces(env_id, shared_workers, monkeypatch):
    if env_id.startswith("libero/"):
        monkeypatch.setenv("ENVCORE_LIBERO_ASSETS", str(assets_folder()))
    with contextlib.closing(envcore.make_vec(env_id, 1)) as envs:
        require_true_indexes(env_id, envs.single_observation_space, envs.single_action_space)


def test_a_malformed_file_of_pages_is_named(site):
    code = """
    import pathlib, envcore
    @envcore.hookimpl
    def describe():
        pages = pathlib.Path(__file__).with_name("pages.toml")
        pages.write_text("[Walk]\\naction_parts = [3]")
        return envcore.Catalog([envcore.EnvInfo("odd/Walk-v0", "Walk.")], pages=pages)
    @envcore.hookimpl
    def make_env(): ...
    """
    site.add("odd", textwrap.dedent(code))
    assert "pages.toml: TypeError" in site.envcore("info", "odd/Walk-v0").stderr
