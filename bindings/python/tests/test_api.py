"""The objects of the C++ API, and callbacks into Python."""

import json
import os
import signal
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tenon
from networks import W, X, Y, one_node, scale_and_rectify


@pytest.fixture
def engine() -> tenon.Engine:
    profile = tenon.Profile({"x": ((1, 3), (2, 3), (8, 3))})
    return tenon.build(
        scale_and_rectify(),
        backend="cpu",
        profiles=[profile],
        refittable=True,
        mark_debug=["scaled"],
        metadata={"k": "v"},
    )


def plain(value: Any) -> Any:
    if hasattr(value, "_fields"):
        return {name: plain(getattr(value, name)) for name in value._fields}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def test_saves_loads_and_runs(engine: tenon.Engine, tmp_path: Path) -> None:
    engine.save(tmp_path / "model.tenon")
    loaded = tenon.Engine.load(tmp_path / "model.tenon")
    np.testing.assert_array_equal(loaded.create_context().run({"x": X})["y"], Y)
    assert loaded.metadata["k"] == "v"
    assert loaded.profiles[0].shapes["x"][2] == (8, 3)


def test_every_snapshot_has_the_fields_of_its_json(engine: tenon.Engine) -> None:
    context, listener = engine.create_context(), tenon.DebugListener(lambda tensor: None)
    context.set_debug_listener(listener)
    context.run({"x": X})
    deployment, refitting = context.deployment_snapshot(), engine.create_refitter().diagnostic_snapshot()
    snapshots: list[Any] = [
        engine.binding("x"),
        deployment,
        deployment.to_summary(),
        listener.runtime_snapshot(),
        refitting,
        refitting.to_summary(),
        scale_and_rectify().layer_output("scale"),
    ]
    for snapshot in snapshots:
        assert plain(snapshot) == json.loads(snapshot.to_json())
        assert " at 0x" not in repr(snapshot)
        with pytest.raises(AttributeError):
            setattr(snapshot, snapshot._fields[0], None)
    assert deployment.tensor_states[1].context_shape == (2, 3)
    assert "name='x'" in repr(deployment.tensor_states[0])


def test_a_binding_can_be_made_by_hand() -> None:
    binding = tenon.EngineTensorBinding(data_type="int8", format="chw32", engine_shape=(-1, 3, 8, 8))
    assert binding.estimate_byte_size((1, 3, 8, 8)) == 2048
    values = np.arange(192).astype(np.int8).reshape(1, 3, 8, 8)
    packed = binding.pack(values)
    np.testing.assert_array_equal(binding.unpack(values.shape, packed), values)
    with pytest.raises(tenon.Error, match="colour"):
        tenon.EngineTensorBinding(colour="red")


def test_a_wrong_name_lists_the_right_ones() -> None:
    with pytest.raises(tenon.Error, match="fp32 tf32 fp16 bf16"):
        tenon.build(scale_and_rectify(), precision="half")


def test_listener_gets_values_and_its_failures_are_counted(engine: tenon.Engine) -> None:
    seen = []

    def handler(tensor: tenon.DebugTensor) -> None:
        seen.append((tensor, tensor.values(), tensor.statistics().min))
        raise ValueError("noticed")

    context, listener = engine.create_context(), tenon.DebugListener(handler)
    context.set_debug_listener(listener)
    np.testing.assert_array_equal(context.run({"x": X})["y"], Y)
    ((tensor, values, least),) = seen
    np.testing.assert_array_equal(values, X * W)
    assert least == (X * W).min()
    assert "noticed" in listener.runtime_snapshot().diagnostic
    with pytest.raises(tenon.Error, match="during the handler"):
        tensor.values()


def test_refit_and_its_reports(engine: tenon.Engine) -> None:
    refitter, recorder = engine.create_refitter(), tenon.ErrorRecorder()
    messages: list[str] = []
    refitter.set_error_recorder(recorder)
    refitter.set_logger(lambda severity, message: messages.append(severity))
    with pytest.raises(tenon.Error):
        refitter.set_weights("w", W * np.nan)
        refitter.refit()
    assert recorder.snapshot().records[0].code == "invalid_argument"
    assert "error" in messages
    refitter.set_weights("w", W[::-1])
    refitter.refit()
    np.testing.assert_array_equal(engine.create_context().run({"x": X})["y"], np.maximum(X * W[::-1], 0))
    np.testing.assert_array_equal(refitter.weights("w"), W[::-1])


def test_output_allocator_and_profiler() -> None:
    context = one_node("NonZero", "float32", 2)
    made: list[Any] = []
    times: list[tenon.LayerTime] = []

    def allocate(shape: Any, size: int) -> Any:
        made.append(np.empty(shape, np.int64))
        return made[-1]

    context.set_output_allocator("y", allocate)
    context.set_profiler(times.extend)
    context.bind("x", X)
    context.enqueue()
    np.testing.assert_array_equal(made[0], np.nonzero(X))
    assert times[0].name
    context.set_output_allocator("y", lambda shape, size: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        context.enqueue()


def test_ctrl_c_stops_a_build() -> None:
    phases = []

    def progress(phase: str, done: int, total: int) -> None:
        phases.append(phase)
        os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        tenon.build(scale_and_rectify(), progress=progress)
    assert len(phases) == 1


def test_a_call_that_waits_lets_other_threads_run(engine: tenon.Engine) -> None:
    """The snapshot waits for the run, whose handler needs the GIL to go on."""
    context, entered, may_leave = engine.create_context(), threading.Event(), threading.Event()

    def handler(tensor: tenon.DebugTensor) -> None:
        entered.set()
        may_leave.wait()

    context.set_debug_listener(tenon.DebugListener(handler))
    runner = threading.Thread(target=context.run, args=({"x": X},))
    runner.start()
    entered.wait()
    threading.Timer(0.05, may_leave.set).start()
    np.testing.assert_array_equal(context.run({"x": X})["y"], Y)
    runner.join()


def test_an_operator_written_in_python() -> None:
    tenon.register_operator(
        "Shift",
        lambda inputs, attributes: inputs,
        lambda inputs, attributes: [np.roll(inputs[0], attributes["by"], attributes["axes"])],
    )
    found = one_node("Shift", "float32", 2, by=1, axes=[1]).run({"x": X})["y"]
    np.testing.assert_array_equal(found, np.roll(X, 1, 1))
