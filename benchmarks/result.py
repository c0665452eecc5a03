"""What is known of one row."""

from dataclasses import dataclass, field
from typing import Any

from benchmarks.suites import Case


@dataclass
class Kernel:
    name: str
    grid: list[int] | None
    microseconds: float


@dataclass
class Result:
    """All but `costs` are keyed by runtime. Only a runtime with right outputs has a median."""

    case: Case
    device: str = ""
    median_ms: dict[str, float] = field(default_factory=dict)
    # The fastest peer's time over Tenon's, from the same rounds.
    speedup: dict[str, float] = field(default_factory=dict)
    build_s: dict[str, float] = field(default_factory=dict)
    memory_mib: dict[str, float] = field(default_factory=dict)
    error: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    kernels: dict[str, list[Kernel]] = field(default_factory=dict)
    layers: dict[str, list[Any]] = field(default_factory=dict)
    costs: dict[str, float] = field(default_factory=dict)
