"""Starting ONNX Runtime and its sessions, within limits, and explaining its errors."""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from onnx import ModelProto, TensorProto, helper

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import LimitError, UsageError
from rgbconv_cli.networks.onnx.nodes import nodes_of_model
from rgbconv_cli.planning import limits
from rgbconv_cli.spelling import spell

_ONLY_FATAL_LOGS = 4
_LONGEST_CAUSE = 300  # Characters of one of the runtime's messages that are passed on.
_TRIAL_IR_VERSION = 9  # Any that the runtime reads.
# What the runtime's messages say.
_OUT_OF_MEMORY = "Available memory of|Failed to allocate|bad_alloc"
_UNKNOWN_OPERATOR = r"No Op registered for (\w+)|([\w.:]+)\(-?\d+\) is not a registered"
_NO_IMPLEMENTATION = r"implementation for (\w+)"
_INVALID_MODEL = "(?i)invalid model|INVALID_GRAPH"
_STATUS_OR_SOURCE_LINE = r"^\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(?:cc|h):\d+ (.*?\)|\w+) "
_FAILED_NODE = r"Non-zero .* running (\w+) node. Name:'(.*?)' Status Message"


@cache
def _onnxruntime() -> Any:
    """Import ONNX Runtime. It reports its use to Microsoft, unless told not to as it starts."""
    users_setting = os.environ.get("ORT_DISABLE_TELEMETRY")
    os.environ["ORT_DISABLE_TELEMETRY"] = users_setting or "1"
    try:
        import onnxruntime as ort

        # Only sessions that ask for it get this allocator.
        memory = ort.OrtMemoryInfo(
            "Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT
        )
        ort.create_and_register_allocator(memory, ort.OrtArenaCfg({"max_mem": limits.GRAPH_BYTES}))
    finally:
        if users_setting is None:
            del os.environ["ORT_DISABLE_TELEMETRY"]
    return ort


class RuntimeSession:
    """A model that ONNX Runtime has loaded. Its large tensors are borrowed from `weights`."""

    def __init__(
        self, model: ModelProto, weights: Mapping[str, Array], threads: int, *, optimise: bool
    ) -> None:
        ort = _onnxruntime()
        options = _session_options(threads, optimise=optimise)
        names = [tensor.name for tensor in model.graph.initializer if tensor.name in weights]
        self._has_loop = any(node.op_type in ("Loop", "Scan") for node in nodes_of_model(model))
        with explained_errors():
            # These must live as long as the session does.
            self._borrowed = [ort.OrtValue.ortvalue_from_numpy(weights[name]) for name in names]
            options.add_external_initializers(names, self._borrowed)
            self._session = _load(model, options)

    def run(self, inputs: Mapping[str, Array]) -> list[Array]:
        """Return all of the model's outputs. A model with a loop gets a time limit."""
        options = _onnxruntime().RunOptions()
        options.log_severity_level = _ONLY_FATAL_LOGS
        timer = threading.Timer(limits.LOOP_SECONDS, setattr, (options, "terminate", True))
        if self._has_loop:
            timer.start()
        try:
            with explained_errors():
                return list(self._session.run(None, inputs, options))
        except UsageError:
            if options.terminate:
                raise LimitError(
                    f"its loops ran for longer than the limit of {limits.LOOP_SECONDS} seconds",
                    f"Choose a {spell('layer')} before them.",
                ) from None
            raise
        finally:
            timer.cancel()


@cache
def has_operator(domain: str, name: str, opset: int) -> bool:
    """Ask ONNX Runtime whether it knows an operator, by loading a model of that one node."""
    graph = helper.make_graph(
        [helper.make_node(name, ["x"], ["y"], domain=domain)],
        "trial",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, None)],
        [helper.make_empty_tensor_value_info("y")],
    )
    opsets = [helper.make_opsetid(domain, opset)]
    model = helper.make_model(graph, ir_version=_TRIAL_IR_VERSION, opset_imports=opsets)
    try:
        _load(model, _session_options(1, optimise=False))
    except Exception as error:  # A known operator may fail too, for lack of its other inputs.
        return not re.search(_UNKNOWN_OPERATOR, str(error))
    return True


def _session_options(threads: int, *, optimise: bool) -> Any:
    ort = _onnxruntime()
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _ONLY_FATAL_LOGS
    if not optimise:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry(
        "optimization.constant_folding_max_output_size_in_bytes", str(limits.UNFOLDED_VALUES)
    )
    return options


def _load(model: ModelProto, options: Any) -> Any:
    return _onnxruntime().InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
    )


@contextmanager
def explained_errors() -> Iterator[None]:
    """Turn the errors of ONNX and ONNX Runtime into errors that name a cause and a fix."""
    try:
        yield
    except (UsageError, MemoryError):
        raise
    except Exception as error:  # The runtime has a class of error for each of its status codes.
        raise _explain(error) from None


def _explain(error: Exception) -> UsageError:
    text = " ".join(str(error).split())
    if re.search(_OUT_OF_MEMORY, text):
        return LimitError(
            f"it needs more memory than the limit of {limits.GRAPH_BYTES:,} bytes",
            "Use a smaller image, or fewer layers.",
        )
    if match := re.search(f"{_NO_IMPLEMENTATION}|{_UNKNOWN_OPERATOR}", text):
        operator = next(name for name in match.groups() if name)
        return UsageError(
            f"ONNX Runtime lacks its operator {operator}",
            f"Choose a {spell('layer')} before it, "
            "or export the model for float32 and a usual opset.",
        )
    cause = re.sub(_STATUS_OR_SOURCE_LINE, "", text)
    cause = re.sub(_FAILED_NODE, r"\1 \2", cause)[:_LONGEST_CAUSE].rstrip(". ")
    if isinstance(error, UnicodeError) or re.search(_INVALID_MODEL, text):
        fix = "Export or download it again."
    else:
        sizes = f"{spell('resize', '224x224')} or {spell('resize', '640x640')}"
        fix = f"Give it a size that it was made for, such as {sizes}."
    return UsageError(f"ONNX Runtime cannot run it: {cause}", fix)
