"""A replica's parts, in this process, where a test decides which requests meet in a batch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import pytest
import tenon
from networks import W, X, scale_and_rectify
from tenon.serve import protocol
from tenon.serve.batcher import Batcher
from tenon.serve.command import serve_command
from tenon.serve.folder import File
from tenon.serve.model import Model
from tenon.serve.refusal import Refusal
from tenon.serve.settings import Settings

TABLE = np.arange(10, dtype=np.float32) * 10
BATCHABLE = Settings(batchable=frozenset({"m"}))


def lookup(*ranges: Any, settings: Settings = BATCHABLE) -> Model:
    """y = table[ids] + offset"""
    network = tenon.Network()
    network.add_input("ids", np.int64, (-1, -1))
    network.add_weight("table", TABLE)
    network.add_weight("offset", np.zeros(10, np.float32))
    network.add_node("Add", ["table", "offset"], ["moved"])
    network.add_node("Gather", ["moved", "ids"], ["y"])
    network.mark_output("y")
    profiles = [tenon.Profile({"ids": (low, high, high)}) for low, high in ranges]
    return Model("m", tenon.build(network, backend="cpu", profiles=profiles, refittable=True), settings)


@contextmanager
def busy(batcher: Batcher) -> Iterator[None]:
    done = Event()
    batcher._thread.submit(done.wait)
    try:
        yield
    finally:
        done.set()


def together(model: Model, requests: list[Any], name: str = "ids") -> list[Any]:
    batcher = Batcher(model, 100)
    with busy(batcher):
        return [batcher.submit({name: np.array(values)}) for values in requests]


def test_batches_hold_one_shape_and_stay_within_a_profile() -> None:
    requests = [[[1, 2]], [[3]], [[4, 5], [6, 7]], [[8, 9]], [[0]], [[1, 2, 3]]]
    answers = [each.result() for each in together(lookup(((1, 1), (3, 2)), ((1, 3), (1, 3))), requests)]
    assert [each.batched_requests for each in answers] == [2, 2, 2, 1, 2, 1]
    for ids, answer in zip(requests, answers, strict=True):
        np.testing.assert_array_equal(answer.outputs["y"], TABLE[np.array(ids)])


def test_only_a_declared_model_is_batched() -> None:
    futures = together(lookup(settings=Settings()), [[[1]], [[2]]])
    assert [each.result().batched_requests for each in futures] == [1, 1]


def test_a_request_that_fails_its_batch_fails_alone() -> None:
    network = tenon.Network()
    network.add_input("ids", np.int64, (-1, 2))
    network.add_node("Relu", ["ids"], ["y"])
    network.mark_output("y")

    class Choosy(Model):
        def run(self, inputs: dict[str, Any], profile: int) -> dict[str, Any]:
            if (inputs["ids"] < 0).any():
                raise tenon.Error("negative")
            return super().run(inputs, profile)

    model = Choosy("m", tenon.build(network, backend="cpu"), BATCHABLE)
    first, bad, last = together(model, [[[1, 2]], [[-1, 0]], [[3, 4]]])
    assert str(bad.exception()) == "negative"
    assert [each.result().outputs["y"].tolist() for each in (first, last)] == [[[1, 2]], [[3, 4]]]


def test_a_full_queue_refuses_and_then_recovers() -> None:
    batcher, inputs = Batcher(lookup(), 2), {"ids": np.array([[1]])}
    with busy(batcher):
        cancelled, kept = batcher.submit(inputs), batcher.submit(inputs)
        with pytest.raises(Refusal, match="is full") as refusal:
            batcher.submit(inputs)
        cancelled.cancel()
    assert refusal.value.status == 503
    assert kept.result().batched_requests == 1
    assert batcher.submit(inputs).result().outputs["y"].tolist() == [[10]]


def test_a_refit_does_not_depend_on_earlier_ones(tmp_path: Path) -> None:
    model = lookup()

    def after(**weights: Any) -> Any:
        np.savez(tmp_path / "m.npz", **weights)
        model.refit(File.read(tmp_path / "m.npz") if weights else None)
        return model.run({"ids": np.array([[1]])}, 0)["y"].item()

    assert [after(offset=TABLE * 2), after(table=-TABLE), after()] == [30, -10, 10]


def request(**changes: Any) -> bytes:
    given = {"name": "ids", "shape": [1, 2], "datatype": "INT64", "data": [1, 2]}
    return json.dumps({"inputs": [given | changes]}).encode()


@pytest.mark.parametrize(
    ("body", "binary", "cause"),
    [
        (b"{", b"", "not JSON"),
        (b"[]", b"", "the request"),
        (b'{"inputs": [1]}', b"", "inputs.0"),
        (request(name="other"), b"", "has inputs"),
        (request(datatype="FP32"), b"", "takes INT64"),
        (request(shape=[2]), b"", "has shape"),
        (request(shape=[-1, 2]), b"", "has shape"),
        (request(shape=[1, 3]), b"", "size 2"),
        (request(shape=[1 << 62, 1 << 62]), b"", "input 'ids'"),
        (request(data=[1, 2.5]), b"", "not all int64"),
        (request(data=[[1], 2]), b"", "not all int64"),
        (request(data=[1, 1 << 63]), b"", "input 'ids'"),
        (request(parameters={"binary_data_size": 16}), bytes(8), "8 are left"),
        (request(parameters={"binary_data_size": -8}), bytes(16), "takes 16 bytes"),
        (request(parameters={"binary_data_size": 16}), bytes(20), "4 bytes follow"),
        (request()[:-1] + b', "outputs": [{"name": "z"}]}', b"", "no output 'z'"),
    ],
)
def test_a_malformed_request_is_refused_with_its_cause(body: bytes, binary: bytes, cause: str) -> None:
    with pytest.raises(Refusal, match=cause):
        protocol.decode(body + binary, str(len(body)), lookup())


def test_a_type_that_the_protocol_lacks_is_refused_at_the_start() -> None:
    formats = {"x": tenon.IoFormat("bfloat16")}
    model = Model("m", tenon.build(scale_and_rectify(), backend="cpu", io_formats=formats), Settings())
    with pytest.raises(tenon.Error, match="cannot carry"):
        protocol.metadata_of(model)


def test_a_fixed_first_axis_is_not_batchable() -> None:
    network = tenon.Network()
    network.add_input("x", np.float32, X.shape)
    network.add_weight("w", W)
    network.add_node("Mul", ["x", "w"], ["y"])
    network.mark_output("y")
    with pytest.raises(tenon.Error, match="first axis of 'x'"):
        Model("m", tenon.build(network, backend="cpu"), BATCHABLE)


@pytest.mark.parametrize(
    ("files", "cause"), [([], "has no file"), (["a.onnx", "a.tenon"], "both for"), (["a.onnx"], "['b']")]
)
def test_a_wrong_folder_is_refused_before_ray_starts(
    files: list[str], cause: str, tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    for name in files:
        (tmp_path / name).touch()
    assert serve_command([str(tmp_path), "--batchable", "b"]) == 1
    assert cause in capsys.readouterr().err
