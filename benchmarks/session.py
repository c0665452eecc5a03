"""An engine and a context in this process, through session.cpp."""

import ctypes
import json
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def _extents(shape: Sequence[int]) -> ctypes.Array[ctypes.c_int64]:
    return (ctypes.c_int64 * len(shape))(*shape)


class Session:
    def __init__(self, library: Path) -> None:
        self._library = ctypes.CDLL(str(library.resolve()))
        self._library.session_create.restype = ctypes.c_void_p
        self._handle = ctypes.c_void_p(self._library.session_create())
        self.close = weakref.finalize(self, self._library.session_destroy, self._handle)
        self.synchronize = self._call("synchronize")
        self.snapshot = self._call("snapshot")
        self.copy_weights = self._call("copy_weights")
        self.refit = self._call("refit")
        self.run_on_host = self._call("run_on_host")

    def _call(self, name: str, *arguments: object) -> Callable[[], None]:
        """A call with its arguments converted beforehand, so that timing it times little else."""
        function = self._library[f"session_{name}"]
        function.restype = ctypes.c_char_p
        converted = [self._handle, *(x.encode() if isinstance(x, str) else x for x in arguments)]

        def call() -> None:
            if message := function(*converted):
                raise RuntimeError(message.decode(errors="replace"))

        return call

    def add_range(self, name: str, least: Sequence[int], opt: Sequence[int], most: Sequence[int]) -> None:
        self._call("add_range", name, len(opt), _extents(least), _extents(opt), _extents(most))()

    def set_io_type(self, name: str, dtype: str) -> None:
        self._call("set_io_type", name, dtype)()

    def mark_debug(self, name: str) -> None:
        self._call("mark_debug", name)()

    def build(self, model: Path, backend: str, precision: str, threads: int, refittable: bool) -> None:
        self._call("build", str(model), backend, precision, threads, refittable)()

    def save(self, path: Path) -> None:
        self._call("save", str(path))()

    def load(self, path: Path) -> None:
        self._call("load", str(path))()

    def layers(self) -> list[Any]:
        text = ctypes.c_char_p()
        self._call("layers", ctypes.byref(text))()
        return list(json.loads(text.value or b""))

    def bind(self, name: str, dtype: str, shape: Sequence[int], address: int, size: int) -> None:
        memory = ctypes.c_void_p(address), ctypes.c_int64(size)
        self._call("bind", name, dtype, len(shape), _extents(shape), *memory)()

    def enqueuer(self, stream: int) -> Callable[[], None]:
        return self._call("enqueue", ctypes.c_void_p(stream))

    def run_concurrently(self, contexts: int, calls: int) -> list[float]:
        times_ms = (ctypes.c_double * (contexts * calls))()
        self._call("run_concurrently", contexts, calls, times_ms)()
        return list(times_ms)

    def add_cache(self, past: str, present: str) -> None:
        self._call("add_cache", past, present)()

    def renew_context(self, cache_capacity: int) -> None:
        self._call("renew_context", ctypes.c_int64(cache_capacity))()

    def decoder(self, steps: int, tokens_address: int, stream: int) -> Callable[[], None]:
        return self._call("decode", steps, ctypes.c_void_p(tokens_address), ctypes.c_void_p(stream))
