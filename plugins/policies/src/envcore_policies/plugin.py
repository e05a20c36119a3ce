"""The hooks. A framework is imported only once its format is named."""

import contextlib
import importlib.util
import tempfile
from collections.abc import Iterator
from pathlib import Path

import envcore
from envcore.toolkit.aliases import PolicyFactory

_SAMPLE = """<ir_version: 9, opset_import: ["": 17]>
brake (float[1, 3] obs) => (float[1, 1] action) <float[3, 1] gains = {0, 0, -1}>
{ action = MatMul(obs, gains) }"""


@envcore.hookimpl
def load_policy(source: str) -> PolicyFactory | None:
    """Load an `.onnx` or `.zip` file, a folder of Brax's, or a server's `ws://` address."""
    from envcore.toolkit.atomic import user_path
    from envcore_policies.brax_checkpoint import BraxCheckpoint, find_step

    if source.lower().startswith(("ws://", "wss://")):
        from envcore_policies.client import ServerPolicy

        return ServerPolicy(source)
    if "://" in source:
        return None
    path = user_path(source)
    if path.is_dir():
        if any(path.glob("*model.safetensors*")) and not importlib.util.find_spec(
            "envcore_lerobot"
        ):
            raise envcore.SetupError(
                f"{source} looks like LeRobot's. Install envcore[lerobot]: in a clone of envcore, "
                'on Python 3.12, run pip install ".[lerobot]".'
            )
        return BraxCheckpoint(step) if (step := find_step(path)) else None
    if path.suffix.lower() == ".onnx":
        from envcore_policies.onnx_file import OnnxFile

        return OnnxFile(path)
    if path.suffix.lower() == ".zip":
        from envcore_policies.sb3_file import Sb3File

        return Sb3File(path)
    return None


@envcore.hookimpl
@contextlib.contextmanager
def kit_setup() -> Iterator[envcore.KitSetup]:
    """Give the kit a network to score: it brakes a pendulum, and was exported for one env."""
    import onnx.parser

    network = onnx.parser.parse_model(_SAMPLE)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(network, file := Path(folder, "sample.onnx"))
        yield envcore.KitSetup({"policy": str(file)}, "Pendulum-v1", tolerance=1e-4)


@envcore.hookimpl
def diagnose() -> Iterator[envcore.Finding]:
    """Report on what ONNX files and servers need."""
    from envcore.toolkit.diagnosis import import_finding

    yield from map(import_finding, ("onnx", "onnxruntime", "websockets", "msgpack"))
