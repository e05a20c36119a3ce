"""A checkpoint of LeRobot's is scored with all its own weights, on the inputs that it wants."""

import contextlib
import shutil

import numpy as np
import pytest
import torch
from huggingface_hub import save_torch_state_dict
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.envs.utils import preprocess_observation
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.policies.pi0 import modeling_pi0
from lerobot.policies.pi0.configuration_pi0 import PI0Config
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file

import envcore
from envcore_lerobot.policy import _Policy
from envcore_lerobot.weights import load_network

SMALL = {"dim_model": 32, "dim_feedforward": 64, "n_encoder_layers": 1, "use_vae": False}
ACTION = {"action": PolicyFeature(FeatureType.ACTION, (2,))}


def features(state=2, cameras=("observation.image",)):
    seen = {name: PolicyFeature(FeatureType.VISUAL, (3, 96, 96)) for name in cameras}
    return {"observation.state": PolicyFeature(FeatureType.STATE, (state,)), **seen}


@pytest.fixture(scope="module")
def envs():
    return envcore.make_vec("pusht/GymPushT-v0", 2, obs_type="pixels_agent_pos")


def saved_act(folder, **settings):
    settings |= {"chunk_size": 2, "n_action_steps": 2, "pretrained_backbone_weights": None}
    config = ACTConfig(
        input_features=features(), output_features=ACTION, device="cpu", **SMALL, **settings
    )
    torch.manual_seed(0)
    (network := get_policy_class("act")(config)).save_pretrained(folder)
    for processor in make_pre_post_processors(config):
        processor.save_pretrained(folder)
    return network.eval()


def ours(folder, envs):
    with envcore.open_policy(folder) as factory:
        return factory(envs)(envs.reset(seed=0)[0])


def theirs(network, envs):
    network.reset()
    with torch.inference_mode():
        return network.select_action(preprocess_observation(envs.reset(seed=0)[0])).float().numpy()


def shard(folder):
    weights = load_file(whole := folder / "model.safetensors")
    size = whole.stat().st_size
    whole.unlink()
    save_torch_state_dict(weights, folder, max_shard_size=size // 2)
    assert len(list(folder.glob("model-*.safetensors"))) > 1


def test_shards_are_loaded_and_a_missing_one_is_named(envs, tmp_path):
    network = saved_act(tmp_path)
    shard(tmp_path)
    assert np.array_equal(ours(tmp_path, envs), theirs(network, envs))
    next(tmp_path.glob("model-00002*")).unlink()
    with pytest.raises(envcore.PolicyError, match="has no model-00002"):
        ours(tmp_path, envs)


def test_mixed_precision_is_obeyed(envs, tmp_path):
    network = saved_act(tmp_path, use_amp=True)
    with torch.autocast("cpu"):
        mixed = theirs(network, envs)
    assert np.array_equal(ours(tmp_path, envs), mixed)
    assert not np.array_equal(mixed, theirs(network, envs))


def test_an_adapter_is_loaded_on_its_base_which_a_run_watches(envs, tmp_path):
    network, folder = saved_act(base := tmp_path / "base"), tmp_path / "lora"
    plain, network.name_or_path = theirs(network, envs), str(base)
    lora = LoraConfig(r=2, target_modules=["action_head", "linear1"], init_lora_weights=False)
    shutil.copytree(base, folder, ignore=shutil.ignore_patterns("model.safetensors"))
    (adapted := get_peft_model(network, lora)).save_pretrained(folder)
    assert np.array_equal(ours(folder, envs), theirs(adapted.eval(), envs))
    assert not np.allclose(ours(folder, envs), plain)

    given = {"options": {"obs_type": "pixels_agent_pos"}, "max_steps": 1, "out": tmp_path / "run"}
    envcore.evaluate("pusht/GymPushT-v0", folder, episodes=1, **given)
    save_file(load_file(base / "model.safetensors"), base / "model.safetensors", {"edited": "yes"})
    with pytest.raises(envcore.DataError, match=r"base/model\.safetensors"):
        envcore.evaluate("pusht/GymPushT-v0", folder, episodes=2, **given)

    weights = load_file(file := folder / "adapter_model.safetensors")
    save_file(dict(list(weights.items())[1:]), file)
    with pytest.raises(envcore.PolicyError, match=r"1 of the network's .*lora_A"):
        ours(folder, envs)
    shutil.rmtree(base)
    with pytest.raises(envcore.PolicyError, match="is an adapter, and its base"):
        ours(folder, envs)


@pytest.fixture(scope="module")
def small_pi0(tmp_path_factory):
    """LeRobot's own π0, with one narrow layer in each of its language models."""
    folder = tmp_path_factory.mktemp("pi0")
    sizes = {"width": 64, "depth": 1, "mlp_dim": 64, "num_heads": 8, "num_kv_heads": 1}
    small = modeling_pi0.GemmaConfig(**sizes, head_dim=8)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(modeling_pi0, "get_gemma_config", lambda variant: small)
        config = PI0Config(input_features=features(), output_features=ACTION, device="cpu")
        get_policy_class("pi0")(config).save_pretrained(folder)
        yield folder, config


@pytest.mark.parametrize("fault", [None, "shards", "missing", "misshapen", "cut"])
def test_pi0_never_goes_on_with_random_weights(fault, small_pi0, tmp_path):
    weights, name = load_file(small_pi0[0] / "model.safetensors"), "model.action_out_proj.weight"
    changed = {key: one for key, one in weights.items() if (key, fault) != (name, "missing")}
    changed |= {name: torch.zeros(3)} if fault == "misshapen" else {}
    save_file(changed, file := tmp_path / "model.safetensors")
    if fault == "cut":
        file.write_bytes(file.read_bytes()[:-9])
    if fault in (None, "shards"):
        shard(tmp_path) if fault else None
        assert torch.equal(
            load_network(tmp_path, None, small_pi0[1]).state_dict()[name], weights[name]
        )
    else:
        with pytest.raises(Exception, match=f"1 of .* such as {name}|not fully covered"):
            load_network(tmp_path, None, small_pi0[1])
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize(
    ("wanted", "lacking"),
    [
        (features(cameras=["observation.images.top"]), None),
        (features(cameras=["observation.images.top", "observation.images.wrist"]), "wrist"),
        (features(6, ["observation.images.top"]), "observation.state"),
    ],
)
def test_a_network_that_would_pad_its_inputs_still_needs_them_all(wanted, lacking, envs):
    config = PI0Config(input_features=wanted, output_features=ACTION, empty_cameras=1, device="cpu")
    config.validate_features()  # which adds the placeholder
    renaming = type("Step", (), {"rename_map": {"observation.image": "observation.images.top"}})
    parts = (type("Network", (), {"config": config}), type("Before", (), {"steps": [renaming]}))
    with pytest.raises(envcore.PolicyError, match=lacking) if lacking else contextlib.nullcontext():
        _Policy(*parts, None, envs, "").require_fit()
    assert "observation.images.empty_camera_0" in config.input_features
