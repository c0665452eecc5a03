"""Watches the folder's weights, and hands those that one replica has accepted to all the others."""

import sys
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException
from tenon import Error
from tenon.serve.folder import File, digest_of, find_weights

Stamp = tuple[Path, int, int, int]


def _stamps(folder: Path) -> dict[str, Stamp]:
    found = {name: (path, path.stat()) for name, path in find_weights(folder).items()}
    return {name: (path, it.st_ino, it.st_size, it.st_mtime_ns) for name, (path, it) in found.items()}


class Rollout:
    def __init__(self, folder: Path, names: list[str], store: Any) -> None:
        """Publishes the weights that are there already, for replicas to start with."""
        self._folder, self._names, self._store = folder, names, store
        self._seen = _stamps(folder)
        self._handled: dict[str, Stamp | None] = dict(self._seen)
        self._last_problem = ""
        for name, (path, *_) in self._seen.items():
            if name not in names:
                raise Error(f"{path} is for no model; there are {names}", "not_found")
            ray.get(store.publish.remote(name, File.read(path)))

    def poll(self, replicas: Any) -> None:
        """A file counts once two polls have found it the same, as it may still be being written."""
        try:
            before, self._seen = self._seen, _stamps(self._folder)
            for name in self._names:
                stamp = self._seen.get(name)
                if stamp == before.get(name) and stamp != self._handled.get(name):
                    self._roll_out(name, File.read(stamp[0]) if stamp else None, replicas)
                    self._handled[name] = stamp
            self._last_problem = ""
        except (Error, OSError, RayError, RayServeException) as error:
            if str(error) != self._last_problem:
                print(f"weights are not rolled out yet: {error}", file=sys.stderr, flush=True)
            self._last_problem = str(error)

    def _roll_out(self, name: str, weights: File | None, replicas: Any) -> None:
        if cause := replicas.refit.remote(name, weights).result():
            print(f"{name}: keeping the current weights: {cause}", file=sys.stderr, flush=True)
            return
        ray.get(self._store.publish.remote(name, weights))
        print(f"{name}: rolling out weights {digest_of(weights) or 'of its own'}", flush=True)
