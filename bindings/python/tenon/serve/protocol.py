"""The Open Inference Protocol's messages, through KServe's schema and encoder."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import tenon
from kserve.protocol.infer_type import InferOutput, InferResponse, RequestedOutput
from kserve.protocol.rest.v2_datamodels import InferenceRequest, MetadataTensor, ModelMetadataResponse
from kserve.utils.numpy_codec import from_np_dtype
from pydantic import ValidationError
from tenon.serve.batcher import Answer
from tenon.serve.model import Arrays, Model
from tenon.serve.refusal import Refusal

JSON_LENGTH_HEADER = "Inference-Header-Content-Length"
VERSION = "1"


@dataclass(frozen=True)
class Query:
    id: str | None
    inputs: Arrays
    is_binary: dict[str, bool]  # for each output that is wanted


def _datatype(binding: tenon.EngineTensorBinding) -> str:
    is_plain = binding.format == "linear" and binding.data_type in np.sctypeDict
    datatype: str | None = from_np_dtype(np.dtype(binding.data_type)) if is_plain else None
    if datatype is None:
        raise tenon.Error(
            f"'{binding.name}' is {binding.format_description}, which the protocol cannot carry:"
            " choose another with `tenon build --io-format`"
        )
    return datatype


def metadata_of(model: Model) -> Any:
    inputs, outputs = (
        [
            MetadataTensor(name=name, datatype=_datatype(it), shape=it.engine_shape)
            for name, it in side.items()
        ]
        for side in (model.inputs, model.outputs)
    )
    return ModelMetadataResponse(
        name=model.name, versions=[VERSION], platform="tenon", inputs=inputs, outputs=outputs
    ).model_dump()


def _parse(text: memoryview) -> Any:
    try:
        fields = orjson.loads(text)
        match fields:
            case {"inputs": list(inputs)}:
                # The schema is that of plain JSON, where every input has data.
                fields["inputs"] = [{"data": []} | it if isinstance(it, dict) else it for it in inputs]
        return InferenceRequest.model_validate(fields)
    except orjson.JSONDecodeError as error:
        raise Refusal(f"the request is not JSON: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise Refusal(f"{'.'.join(map(str, first['loc'])) or 'the request'}: {first['msg']}") from None


def _check_declaration(given: Any, binding: tenon.EngineTensorBinding) -> None:
    if given.datatype != _datatype(binding):
        raise Refusal(f"input '{given.name}' is {given.datatype}, and the model takes {_datatype(binding)}")
    wanted = list(binding.engine_shape)
    if len(given.shape) != len(wanted) or any(
        extent < 0 or fixed not in (-1, extent) for extent, fixed in zip(given.shape, wanted, strict=True)
    ):
        raise Refusal(f"input '{given.name}' has shape {given.shape}, and the model takes {wanted}")


def _from_json(data: list[Any], dtype: np.dtype[Any]) -> Any:
    values = np.array(data, object).ravel().tolist()
    allowed: dict[str, set[type]] = {"b": {bool}, "f": {int, float}}
    if not set(map(type, values)) <= allowed.get(dtype.kind, {int}):
        raise ValueError(f"its data are not all {dtype} values")
    return np.array(values, dtype)


def _from_binary(data: memoryview, size: Any, shape: list[int], dtype: np.dtype[Any]) -> Any:
    needed = math.prod(shape) * dtype.itemsize
    if size != needed or len(data) < needed:
        raise ValueError(
            f"its shape takes {needed} bytes; binary_data_size is {size}, and {len(data)} are left"
        )
    if dtype.kind == "b":
        return np.frombuffer(data[:needed], np.uint8) != 0
    # The copy is aligned, which bytes that follow JSON are not.
    return np.frombuffer(data[:needed], dtype).copy()


def _read_inputs(request: Any, binary: memoryview, model: Model) -> Arrays:
    """KServe's own decoder would turn binary tensors into lists of Python numbers."""
    names = [given.name for given in request.inputs]
    if sorted(names) != sorted(model.inputs):
        raise Refusal(f"the request has inputs {names}, and the model takes {list(model.inputs)}")
    inputs = {}
    for given in request.inputs:
        _check_declaration(given, model.inputs[given.name])
        dtype = np.dtype(model.inputs[given.name].data_type)
        size = (given.parameters or {}).get("binary_data_size")
        try:
            if size is None:
                values = _from_json(given.data, dtype)
            else:
                values = _from_binary(binary, size, given.shape, dtype)
                binary = binary[values.nbytes :]
            inputs[given.name] = values.reshape(given.shape)
        except (ValueError, OverflowError) as error:
            raise Refusal(f"input '{given.name}': {error}") from None
    if len(binary):
        raise Refusal(f"{len(binary)} bytes follow the last input")
    return inputs


def _wanted_outputs(request: Any, model: Model) -> dict[str, bool]:
    default = (request.parameters or {}).get("binary_data_output", False)
    wanted = {each.name: each.parameters or {} for each in request.outputs or []}
    is_binary = {}
    for name, parameters in (wanted or {name: {} for name in model.outputs}).items():
        if name not in model.outputs:
            raise Refusal(f"there is no output '{name}'; there are {list(model.outputs)}")
        if unknown := set(parameters) - {"binary_data"}:
            raise Refusal(f"output '{name}' has parameters that are not supported: {sorted(unknown)}")
        is_binary[name] = bool(parameters.get("binary_data", default))
        if model.outputs[name].data_type == "float16" and not is_binary[name]:
            raise Refusal(f"output '{name}' is FP16, which is sent only as binary data")
    return is_binary


def decode(body: bytes | bytearray, json_length: str | None, model: Model) -> Query:
    try:
        length = len(body) if json_length is None else int(json_length)
    except ValueError:
        length = -1
    if not 0 <= length <= len(body):
        raise Refusal(f"{JSON_LENGTH_HEADER} is '{json_length}', and the body has {len(body)} bytes")
    request = _parse(memoryview(body)[:length])
    inputs = _read_inputs(request, memoryview(body)[length:], model)
    return Query(request.id, inputs, _wanted_outputs(request, model))


def encode(query: Query, answer: Answer, model: Model) -> tuple[bytes, int | None]:
    """The body, and the length of its JSON if binary tensors follow that."""
    body, json_length = InferResponse(
        query.id or "",
        model.name,
        [
            InferOutput(name, list(array.shape), from_np_dtype(array.dtype), array)
            for name, array in answer.outputs.items()
        ],
        VERSION,
        parameters={"batched_requests": answer.batched_requests, "weights": answer.weights_digest or ""},
        requested_outputs=[
            RequestedOutput(name, {"binary_data": it}) for name, it in query.is_binary.items()
        ],
    ).to_rest()
    return (orjson.dumps(body) if json_length is None else body), json_length
