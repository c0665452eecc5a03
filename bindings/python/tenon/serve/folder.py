"""The served folder, and the copies of its files that travel to replicas."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tenon import Error

MODEL_SUFFIXES = (".onnx", ".tenon", ".plan", ".engine")
WEIGHTS_SUFFIXES = (".onnx", ".npz", ".safetensors")


@dataclass(frozen=True)
class File:
    name: str
    content: bytes
    digest: str

    @staticmethod
    def read(path: Path) -> "File":
        content = path.read_bytes()
        return File(path.name, content, hashlib.sha256(content).hexdigest()[:16])

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        with TemporaryDirectory(prefix="tenon-") as folder:
            path = Path(folder, self.name)
            path.write_bytes(self.content)
            yield path


def digest_of(weights: File | None) -> str | None:
    return weights.digest if weights else None


def _by_stem(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix in suffixes and not path.name.startswith("."):
            if path.stem in found:
                raise Error(f"{found[path.stem]} and {path} are both for the name '{path.stem}'")
            found[path.stem] = path
    return found


def find_models(folder: Path) -> dict[str, Path]:
    models = _by_stem(folder, MODEL_SUFFIXES)
    if not models:
        raise Error(f"{folder} has no file that ends in {', '.join(MODEL_SUFFIXES)}", "not_found")
    return models


def find_weights(folder: Path) -> dict[str, Path]:
    return _by_stem(folder / "weights", WEIGHTS_SUFFIXES) if (folder / "weights").is_dir() else {}
