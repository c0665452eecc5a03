"""ONNX Runtime's InferenceSession over a Tenon engine."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tenon._core import Context, Engine, EngineTensorBinding, Network, build
from tenon._error import Error
from tenon._io_binding import IOBinding
from tenon._session_options import (
    BACKENDS,
    Providers,
    RunOptions,
    SessionOptions,
    Settings,
    build_options,
    choose_provider,
)

_ONNX_TYPE_NAMES = {"float32": "float", "float64": "double"}


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | None]  # None where dynamic


def _node_arg(binding: EngineTensorBinding) -> NodeArg:
    name = _ONNX_TYPE_NAMES.get(binding.data_type, binding.data_type.replace("_", ""))
    return NodeArg(binding.name, f"tensor({name})", [None if n < 0 else n for n in binding.engine_shape])


@dataclass(frozen=True)
class ModelMetadata:
    graph_name: str
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """Takes a model's path or bytes, or the path of an engine. Any number of threads may call `run`."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Settings] | None = None,
    ) -> None:
        provider, settings = choose_provider(providers, provider_options)
        threads = sess_options.intra_op_num_threads if sess_options else 0
        place: dict[str, Any] = {
            "backend": provider and BACKENDS[provider],
            "device": int(settings.get("device_id", 0)),
        }
        source = path_or_bytes
        if not isinstance(source, bytes) and Engine.is_engine_file(source):
            self.engine = Engine.load(source, threads=threads or None, **place)
        else:
            network = (
                Network.from_onnx_bytes(source) if isinstance(source, bytes) else Network.from_onnx(source)
            )
            self.engine = build(network, threads=threads, **place, **build_options(settings))
        self._memory_limit = int(settings["gpu_mem_limit"]) if "gpu_mem_limit" in settings else None
        bindings = self.engine.bindings()
        self._inputs = {each.name: each for each in bindings if each.io_mode == "input"}
        self._outputs = {each.name: each for each in bindings if each.io_mode == "output"}
        # A list's pop and append are atomic, so it needs no lock.
        self._idle = [self._create_context()]

    def _create_context(self) -> Context:
        return self.engine.create_context(memory_limit=self._memory_limit)

    def _typed(self, name: str, values: Any) -> Any:
        """A list has no type of its own, and takes the input's."""
        if type(values) is list and name in self._inputs:
            return np.array(values, self._inputs[name].data_type)
        return values

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        for values in input_feed.values():
            if type(values) is list:
                input_feed = {name: self._typed(name, each) for name, each in input_feed.items()}
                break
        try:
            context = self._idle.pop()
        except IndexError:
            context = self._create_context()
        try:
            outputs = context.run(input_feed)
        finally:
            self._idle.append(context)
        try:
            return [outputs[name] for name in output_names or self._outputs]
        except KeyError as error:
            raise Error(f"there is no output {error}; there are {list(outputs)}", "not_found") from None

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(binding) for binding in self._inputs.values()]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(binding) for binding in self._outputs.values()]

    def get_providers(self) -> list[str]:
        return [provider for provider, backend in BACKENDS.items() if backend == self.engine.backend]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(self.engine.name, self.engine.metadata)

    def io_binding(self) -> IOBinding:
        return IOBinding(self.engine, self._create_context())

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        iobinding.run()
