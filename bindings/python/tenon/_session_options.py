"""ONNX Runtime's options, and what they mean to Tenon."""

import enum
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tenon._core import Device, Profile
from tenon._error import Error

BACKENDS = {
    "TensorrtExecutionProvider": "tensorrt",
    "CUDAExecutionProvider": "cuda",
    "CPUExecutionProvider": "cpu",
}
Settings = Mapping[str, Any]
Providers = Sequence[str | tuple[str, Settings]]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """Only the number of threads matters. The rest tunes ONNX Runtime's own machinery, and is accepted."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    log_severity_level: int = 2
    config_entries: dict[str, str] = field(default_factory=dict)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self.config_entries[key] = value


class RunOptions:
    """Accepted, and has no effect."""


def _why_unavailable(provider: str, device: int = 0) -> str | None:
    if provider not in BACKENDS:
        return f"Tenon has no {provider}"
    try:
        Device(BACKENDS[provider], device)
    except Error as error:
        if error.status != "dependency_missing":
            raise
        return str(error)
    return None


def get_available_providers() -> list[str]:
    return [provider for provider in BACKENDS if not _why_unavailable(provider)]


def choose_provider(
    providers: Providers | None, options: Sequence[Settings] | None
) -> tuple[str | None, Settings]:
    """The first that works here, with its options. It warns of those that it passes over."""
    if not providers:
        return None, {}
    if options is not None and len(options) != len(providers):
        raise Error("provider_options needs one entry for each provider")
    reasons: list[str] = []
    for index, entry in enumerate(providers):
        name, settings = (entry, options[index] if options else {}) if isinstance(entry, str) else entry
        if reason := _why_unavailable(name, int(settings.get("device_id", 0))):
            reasons.append(reason)
            continue
        if reasons:
            warnings.warn(f"using {name}, since {'; '.join(reasons)}", stacklevel=3)
        return name, settings
    raise Error(f"none of the providers works: {'; '.join(reasons)}", "dependency_missing")


def _precision(settings: Settings) -> str:
    switches = {"trt_fp16_enable": "fp16", "trt_bf16_enable": "bf16", "use_tf32": "tf32"}
    chosen = [name for key, name in switches.items() if str(settings.get(key)).lower() in ("1", "true")]
    return str(settings.get("precision", chosen[0] if chosen else "fp32"))


def _shapes(text: str) -> dict[str, list[int]]:
    items = [item.rsplit(":", 1) for item in text.split(",")]
    shapes = {name: [int(extent) for extent in extents.split("x")] for name, extents in items}
    if len(shapes) < len(items):
        raise ValueError("a name comes twice")
    return shapes


def _profiles(settings: Settings) -> list[Profile]:
    texts = [settings.get(f"trt_profile_{end}_shapes", "") for end in ("min", "opt", "max")]
    if not any(texts):
        return []
    try:
        least, usual, most = map(_shapes, texts)
        return [Profile({name: (least[name], usual[name], most[name]) for name in least | usual | most})]
    except (ValueError, KeyError) as error:
        raise Error(
            f"the trt_profile shapes must each list the same inputs once, as in a:1x3; found {texts}"
        ) from error


def build_options(settings: Settings) -> dict[str, Any]:
    return {"precision": _precision(settings), "profiles": _profiles(settings)}
