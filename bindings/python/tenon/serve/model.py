"""One served engine. One thread at a time may run, refit or describe it."""

import json
from collections.abc import Sequence
from typing import Any

import tenon
from tenon.serve.folder import File, digest_of
from tenon.serve.refusal import Refusal
from tenon.serve.settings import Settings

Arrays = dict[str, Any]


def open_engine(file: File, settings: Settings) -> tenon.Engine:
    with file.on_disk() as path:
        if path.suffix != ".onnx":
            return tenon.Engine.load(path, backend=settings.backend, threads=settings.threads)
        return tenon.build(
            tenon.Network.from_onnx(path),
            backend=settings.backend,
            precision=settings.precision,
            threads=settings.threads,
            refittable=settings.refittable,
        )


def _fits(shape: Sequence[int], low: Sequence[int], high: Sequence[int]) -> bool:
    return all(least <= extent <= most for least, extent, most in zip(low, shape, high, strict=True))


def _without_addresses(snapshot: Any) -> Any:
    return json.loads(
        snapshot.to_json(),
        object_hook=lambda fields: {k: v for k, v in fields.items() if not k.endswith("_address_value")},
    )


class Model:
    def __init__(self, name: str, engine: tenon.Engine, settings: Settings) -> None:
        self.name = name
        self.engine = engine
        self.inputs = {each.name: each for each in engine.bindings() if each.io_mode == "input"}
        self.outputs = {each.name: each for each in engine.bindings() if each.io_mode == "output"}
        self.weights_digest: str | None = None
        self._own_weights: Arrays = {}
        self._profiles = [(profile.shapes, profile.values) for profile in engine.profiles]
        self._context = engine.create_context()
        self._profile = 0
        self._max_batch = settings.max_batch if name in settings.batchable else 0
        for binding in engine.bindings() if self._max_batch else []:
            if binding.engine_shape[:1] != (-1,) or binding.is_shape_inference_io:
                raise tenon.Error(f"'{name}' is not batchable: the first axis of '{binding.name}' is fixed")

    def profile_for(self, inputs: Arrays) -> int:
        """The first profile that takes these inputs, whose ranks are right."""
        causes = []
        for index, (shapes, values) in enumerate(self._profiles):
            ranges = [(name, "shape", inputs[name].shape, bounds) for name, bounds in shapes.items()]
            ranges += [(name, "values", inputs[name].ravel().tolist(), each) for name, each in values.items()]
            outside = [
                f"'{name}' has {what} {list(given)}, and profile {index} takes {list(low)} to {list(high)}"
                for name, what, given, (low, _, high) in ranges
                if len(given) != len(low) or not _fits(given, low, high)
            ]
            if not outside:
                return index
            causes.append(outside[0])
        raise Refusal("; ".join(causes))

    def max_rows(self, profile: int) -> int:
        """The most rows that requests may be joined into: 0 unless the model is batchable."""
        shapes, _ = self._profiles[profile]
        return min([self._max_batch, *(high[0] for _, _, high in shapes.values() if high)])

    def run(self, inputs: Arrays, profile: int) -> Arrays:
        if profile != self._profile:
            self._context.set_profile(profile)
            self._profile = profile
        return self._context.run(inputs)

    def refit(self, weights: File | None) -> None:
        """Lays `weights` over the model's own, so that the result does not depend on earlier refits."""
        digest = digest_of(weights)
        if digest == self.weights_digest:
            return
        refitter = self.engine.create_refitter()
        if self.weights_digest is None:
            snapshot = refitter.diagnostic_snapshot()
            own = set(snapshot.all_named_weights) - set(snapshot.missing_named_weights)
            self._own_weights = {name: refitter.weights(name) for name in own}
        for name, values in self._own_weights.items():
            refitter.set_weights(name, values)
        if weights:
            with weights.on_disk() as path:
                refitter.load_weights(path)
        refitter.refit()
        self.weights_digest = digest

    def snapshots(self) -> dict[str, Any]:
        engine = self.engine
        refitter = engine.create_refitter().diagnostic_snapshot() if engine.is_refittable else None
        return {
            "bindings": [_without_addresses(each) for each in engine.bindings(self._profile)],
            "context": _without_addresses(self._context.deployment_snapshot()),
            "refitter": refitter and _without_addresses(refitter),
            "weights": self.weights_digest,
        }
