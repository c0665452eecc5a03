from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """What a replica needs of the command line."""

    backend: str | None = None
    precision: str = "fp32"
    refittable: bool = False
    threads: int = 1
    batchable: frozenset[str] = frozenset()
    max_batch: int = 32
    max_queue: int = 64
    max_request_bytes: int = 64 << 20
