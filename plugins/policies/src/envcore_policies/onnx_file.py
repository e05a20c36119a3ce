"""An ONNX network as a policy."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from envcore import PolicyError
from envcore.errors import summarize
from envcore.options import reject_unknown, require_choice
from envcore.toolkit.aliases import Action, Batch, NumpyArray, Observation, Unchecked
from envcore_policies.bounds import RULES, bounding, stop_clipping
from envcore_policies.fitting import observation_reader, require_file
from envcore_policies.onnx_tensors import Tensor, action_output, squashed_outputs
from envcore_policies.wire import named_parts

Feed = dict[str, NumpyArray]

PRODUCER = "envcore-policies"  # which marks our own exports
_TRIAL_ROWS = 4


class OnnxFile:
    """The factory of an ONNX file's policy. It loads the network once."""

    packages = ("onnxruntime",)
    needs_history = False  # so that a server may say that it is stateless

    def __init__(self, path: Path) -> None:
        self._path = require_file(path)
        try:
            model = onnx.load(path, load_external_data=False)
            graph, places = model.graph, _external_files(model)
            if not (graph.output and model.opset_import):
                raise ValueError("it has no outputs, or no operator set")
        except Exception as error:  # protobuf has its own types
            raise self._unreadable(error) from error
        self.files = [path, *(require_file(path.parent / place) for place in places)]
        weights = {one.name for one in graph.initializer}
        self._inputs = {one.name: Tensor(one) for one in graph.input if one.name not in weights}
        self._outputs = {one.name: Tensor(one) for one in graph.output}
        self._squashed, self._is_ours = squashed_outputs(graph), model.producer_name == PRODUCER
        self._is_batched = all(one.batch is None for one in self._inputs.values())
        for name, tensor in self._inputs.items():
            if (tensor.batch or 1) > 1:
                raise PolicyError(
                    f"{path}'s input {name} has a fixed batch of {tensor.batch}. Export it with a "
                    "batch of 1, or of any size."
                )
        self._sessions: dict[bool, Any] = {}

    def _unreadable(self, error: Exception) -> PolicyError:
        return PolicyError(
            f"Cannot read {self._path} as an ONNX network ({summarize(error)}). It is cut off or "
            "another kind of file: copy or export it again."
        )

    def __call__(
        self,
        envs: Batch,
        obs_steps: int = 1,
        obs_key: str | None = None,
        output: str | None = None,
        actions: str | None = None,
        **unknown: Unchecked,
    ) -> Callable[[Observation], Action]:
        reject_unknown(unknown, ("obs_key", "output", "actions"), "an ONNX policy")
        require_choice("actions", actions, (None, *RULES))
        readers = self._readers(envs, obs_steps, obs_key)
        (name, decode), count = action_output(self._outputs, envs, output), envs.num_envs
        if self._is_ours and actions is None:  # Brax hands its network's output to the env as it is
            actions = "raw"
            if name not in self._squashed:
                stop_clipping(envs)
        bound = bounding(envs, actions, name in self._squashed)
        self._session(False)
        runs_as_batch: bool | None = True if self._is_batched else None

        def act(obs: Observation) -> Action:
            nonlocal runs_as_batch
            feed = {key: self._inputs[key].fitted(read(obs)) for key, read in readers.items()}
            if runs_as_batch is None:
                runs_as_batch = count > 1 and self._batch_agrees(name, feed)
            if runs_as_batch:
                answers = self._session(not self._is_batched).run([name], feed)[0]
            else:
                answers = self._row_by_row(name, feed)
            return bound(decode(answers))

        return act

    def close(self) -> None:
        """Free the network."""
        self._sessions.clear()

    def _readers(
        self, envs: Batch, obs_steps: int, obs_key: str | None
    ) -> dict[str, Callable[[Observation], NumpyArray]]:
        """Find the observation for each input. Several inputs go by the keys of a Dict."""
        space, inputs = envs.single_observation_space, self._inputs
        is_by_name = isinstance(space, Mapping) and inputs.keys() <= dict(named_parts(space)).keys()
        if len(inputs) != 1 and not (inputs and is_by_name):
            raise PolicyError(
                f"{self._path} has the inputs {', '.join(inputs)}, which are not keys of this "
                "env's observation. A recurrent network is not supported: carry its state in a "
                "factory of your own."
            )
        return {
            name: observation_reader(
                space, one.fits, one.shape, name if len(inputs) > 1 else obs_key, obs_steps
            )
            for name, one in inputs.items()
        }

    def _session(self, with_any_batch: bool) -> Any:
        if with_any_batch not in self._sessions:
            options = onnxruntime.SessionOptions()
            options.log_severity_level = 4  # its errors reach us as exceptions
            # Threads that spin while they wait would take the cores from the physics.
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            onnxruntime.set_seed(int(np.random.randint(2**31)))  # for a network that samples
            try:
                model = _with_any_batch(self._path) if with_any_batch else str(self._path)
                self._sessions[with_any_batch] = onnxruntime.InferenceSession(
                    model, options, ["CPUExecutionProvider"]
                )
            except Exception as error:
                raise self._unreadable(error) from error
        return self._sessions[with_any_batch]

    def _row_by_row(self, name: str, feed: Feed) -> NumpyArray:
        session, rows = self._session(False), []
        for index in range(len(next(iter(feed.values())))):
            own = {key: self._inputs[key].row(values, index) for key, values in feed.items()}
            answer = session.run([name], own)[0]
            rows.append(answer[0] if self._outputs[name].has_batch_axis else answer)
        return np.stack(rows)

    def _batch_agrees(self, name: str, feed: Feed) -> bool:
        """Try a network that was exported for one env on a batch: real rows, and shaken ones."""
        random = np.random.default_rng(0)
        shaken = {}
        for key, values in feed.items():
            rows = np.resize(values, (_TRIAL_ROWS, *values.shape[1:]))
            noise = random.normal(size=rows.shape) * 0.1 * (1 + np.abs(rows.astype(float)))
            moved = rows + noise
            shaken[key] = (moved.clip(0, 255) if rows.dtype.kind == "u" else moved).astype(
                rows.dtype
            )
        try:
            session = self._session(True)
            pairs = [
                (session.run([name], one)[0], self._row_by_row(name, one)) for one in (feed, shaken)
            ]
        except Exception:  # such as a Reshape to one row
            return False
        return all(a.shape == b.shape and np.allclose(a, b, rtol=1e-4, atol=1e-5) for a, b in pairs)


def _external_files(model: Any) -> list[str]:
    """Name the files beside a network that hold its weights."""
    constants = [one.t for node in model.graph.node for one in node.attribute]
    entries = [
        one for tensor in (*model.graph.initializer, *constants) for one in tensor.external_data
    ]
    return sorted({entry.value for entry in entries if entry.key == "location"})


def _with_any_batch(path: Path) -> bytes:
    """Rewrite a network's declared shapes, so that it takes a batch of any size."""
    model = onnx.load(path)
    weights = {one.name for one in model.graph.initializer}
    for declared in (*model.graph.input, *model.graph.output):
        if declared.name not in weights and (sizes := declared.type.tensor_type.shape.dim):
            sizes[0].dim_param = "batch"
    del model.graph.value_info[:]
    return bytes(model.SerializeToString())
