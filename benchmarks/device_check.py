"""`make check-gpu`: the device path of Brax and Playground, against upstream's own loop.

With no GPU it runs the same code on the CPU, with fewer envs.
"""

import sys

import jax
import numpy as np
import torch
from measuring import rates, report_ratio

import envcore
from envcore.jax_batch import exporter, find_device, import_actions

DEVICE = find_device(None)
ON_GPU = DEVICE.platform == "gpu"
NUM_ENVS, STEPS = (2048, 50) if ON_GPU else (16, 5)
TOLERANCE = 1e-2  # the kit's: two programs round differently, and contacts magnify that
CASES = [
    ("brax/Ant-v0", {"backend": "spring"}),
    ("playground/CartpoleBalance-v0", {"impl": "jax"}),
    ("playground/CartpoleBalance-v0", {"impl": "warp"}),
    ("playground/HopperStand-v0", {"impl": "warp"}),
]


def check(what: str, holds: bool) -> bool:
    print(f"{'ok    ' if holds else 'FAILED'} {what}", flush=True)
    return holds


def tensors_share_memory() -> bool:
    array = jax.device_put(np.arange(4, dtype=np.float32), DEVICE) + 1
    tensor = exporter("torch")(array)
    back = import_actions(tensor, (4,), DEVICE)
    return check(
        "DLPack: a tensor shares the array's memory, and comes back equal",
        tensor.data_ptr() == array.unsafe_buffer_pointer() and np.array_equal(back, array),
    )


def matches_upstream(env_id: str, options: dict[str, str]) -> bool:
    label = f"{env_id} ({', '.join(options.values())})"
    envs = envcore.make_vec(env_id, NUM_ENVS, array_type="torch", **options)
    step = jax.jit(jax.vmap(envs.task.step))  # upstream's own method
    keys = np.stack([jax.random.PRNGKey(seed) for seed in range(NUM_ENVS)])
    states = [jax.jit(jax.vmap(envs.task.reset))(keys)]
    obs, _ = envs.reset(seed=0)
    tensor = torch.rand(envs.action_space.shape, device=obs.device) - 0.5
    array = jax.numpy.asarray(tensor.cpu().numpy())
    for _ in range(3):
        with jax.transfer_guard_device_to_host("disallow"):
            obs = envs.step(tensor)[0]
        states[0] = step(states[0], array)
    errors = np.abs(obs.cpu().numpy() - states[0].obs).max(axis=1)
    agrees = check(
        f"{label}: within {np.median(errors):.1e} of upstream in the median env, and "
        f"{errors.max():.1e} in the worst; tensors stay on {obs.device}",
        bool(np.median(errors) < TOLERANCE) and obs.is_cuda == ON_GPU,
    )

    def theirs() -> int:
        for _ in range(STEPS):
            states[0] = step(states[0], array)
        return len(states[0].reward.block_until_ready()) * STEPS

    def ours() -> int:
        return len([envs.step(tensor)[1] for _ in range(STEPS)][-1].cpu()) * STEPS

    found = rates({"ours": ours, "theirs": theirs}, 3)
    report_ratio(f"{label}, {NUM_ENVS} envs, against upstream", found["ours"], found["theirs"])
    return agrees


if __name__ == "__main__":
    if ON_GPU and not torch.cuda.is_available():
        sys.exit("JAX has a GPU, but torch has none. Install a CUDA build of torch.")
    print(f"On {DEVICE.device_kind}." if ON_GPU else "JAX has no GPU: checking on the CPU instead.")
    results = [tensors_share_memory(), *(matches_upstream(*case) for case in CASES)]
    sys.exit(not all(results))
