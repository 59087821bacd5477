"""From an `nn.Module` to the bytes of an ONNX file, and running those bytes."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import torch
from torch import Tensor, nn

from ogmm.runtime.errors import require_extra

OPSET = 18

_PURPOSE = "ONNX export"
_FATAL_ONLY = 4  # onnxruntime raises each error that it would log


def require_onnx() -> None:
    """Fail now, before long work, if a package of the `onnx` extra is missing."""
    for module in ("onnx", "onnxscript", "onnxruntime"):
        require_extra(module, "onnx", _PURPOSE)


def convert(
    module: nn.Module,
    example: Mapping[str, Tensor],
    output: str,
    axes: Mapping[str, Mapping[int, str]],
    metadata: Mapping[str, str],
) -> bytes:
    """A self-contained ONNX file that computes what `module` does.

    Args:
        module: It returns one tensor.
        example: Its arguments, in order, under the names that the file gives them.
        output: The name of its result.
        axes: For each input and the output, the names of the axes whose size may vary.
        metadata: Stored as the file's `metadata_props`.
    """
    dims = {name: torch.export.Dim(name) for key in example for name in axes[key].values()}
    shapes = [{axis: dims[name] for axis, name in axes[key].items()} for key in example]
    with _silence(), torch.no_grad():
        # Only strict tracing follows `int(batch.max())`, by which PyG counts the graphs.
        program = torch.export.export(
            module, tuple(example.values()), dynamic_shapes=tuple(shapes), strict=True
        )
        exported = torch.onnx.export(
            program,
            input_names=list(example),
            output_names=[output],
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
        assert exported is not None
        _serialise_sums(exported.model)
        model = exported.model_proto
    _strip(model)
    _name_axes(model.graph, axes)
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=value)
    return bytes(model.SerializeToString())


def start(file: bytes) -> Callable[[Mapping[str, Tensor]], Tensor]:
    """Open a file from `convert` in onnxruntime, as a function of its named inputs."""
    runtime = require_extra("onnxruntime", "onnx", _PURPOSE)
    options = runtime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = torch.get_num_threads()
    session = runtime.InferenceSession(file, options, providers=["CPUExecutionProvider"])

    def run(inputs: Mapping[str, Tensor]) -> Tensor:
        (result,) = session.run(None, {name: value.numpy() for name, value in inputs.items()})
        return torch.from_numpy(result)

    return run


def _serialise_sums(model: Any) -> None:
    """Turn each summing `ScatterND`, which `index_add` becomes, into a `ScatterElements`.

    onnxruntime splits the first over threads without locks. On large inputs, which a trial batch
    would not reveal, it loses terms that share an index.
    """

    def threaded(op: Any, data: Any, indices: Any, updates: Any) -> Any:
        return op.ScatterND(data, indices, updates, reduction="add")

    def serial(op: Any, data: Any, indices: Any, updates: Any) -> Any:
        shape, flat = op.Shape(data), op.Constant(value_ints=[-1])
        numbers = op.Range(op.Constant(value_int=0), op.Size(data), op.Constant(value_int=1))
        places = op.GatherND(op.Reshape(numbers, shape, allowzero=1), indices)
        parts = [op.Reshape(part, flat) for part in (data, places, updates)]
        return op.Reshape(op.ScatterElements(*parts, reduction="add"), shape, allowzero=1)

    rewriter = require_extra("onnxscript.rewriter", "onnx", _PURPOSE)
    rewriter.pattern.RewriteRule(threaded, serial).apply_to_model(model)


def _strip(message: Any) -> None:
    """Remove the exporter's notes, whose stack traces hold local paths, at every depth."""
    for field, value in message.ListFields():
        if field.name in ("doc_string", "metadata_props"):
            message.ClearField(field.name)
        elif field.message_type is not None:
            for child in [value] if hasattr(value, "ListFields") else value:
                _strip(child)


def _name_axes(graph: Any, axes: Mapping[str, Mapping[int, str]]) -> None:
    # Inner shapes use the tracer's symbols, and presume sizes above 1; a runtime infers its own.
    graph.ClearField("value_info")
    for value in (*graph.input, *graph.output):
        for axis, name in axes[value.name].items():
            value.type.tensor_type.shape.dim[axis].dim_param = name


@contextmanager
def _silence() -> Iterator[None]:
    """Hold back what the exporter prints, logs and warns of; its failures are raised as well."""
    disabled, sink = logging.root.manager.disable, io.StringIO()
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(sink), redirect_stderr(sink):
            yield
    finally:
        logging.disable(disabled)
