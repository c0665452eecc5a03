"""ONNX Runtime's IOBinding and OrtValue, over a context of their own."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tenon._core import Context, Device, Engine, EngineTensorBinding, TensorView
from tenon._error import Error


def _location(device_type: str) -> str:
    if device_type not in ("cpu", "cuda"):
        raise Error(f"the device type must be cpu or cuda, not {device_type!r}")
    return "host" if device_type == "cpu" else "device"


class OrtValue:
    """A tensor in the memory of a device. Other libraries take it through DLPack."""

    def __init__(self, view: TensorView, device: Device) -> None:
        self.view, self.device = view, device

    @staticmethod
    def ortvalue_from_numpy(array: NDArray[Any], device_type: str = "cpu", device_id: int = 0) -> "OrtValue":
        """Always a copy."""
        device = Device(device_type, device_id)
        return OrtValue(device.upload(array), device)

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        device = Device(device_type, device_id)
        return OrtValue(device.allocate(shape, element_type), device)

    def update_inplace(self, array: NDArray[Any]) -> None:
        if (array.dtype.name, array.shape) != (self.view.data_type, self.view.shape):
            raise Error(f"{self.view} cannot be updated with {array.dtype} of shape {array.shape}")
        self.device.copy(self.view, np.ascontiguousarray(array, self.view.data_type))
        self.device.synchronize()

    def numpy(self) -> NDArray[Any]:
        return self.device.download(self.view)

    def shape(self) -> list[int]:
        return list(self.view.shape)

    def data_ptr(self) -> int:
        return self.view.address

    def device_name(self) -> str:
        return "cpu" if self.view.location == "host" else "cuda"

    def __dlpack__(self, **options: Any) -> Any:
        return self.view.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self.view.__dlpack_device__()


def _allocate(
    device: Device, made: dict[str, TensorView], name: str, data_type: str, shape: Sequence[int], _: int
) -> TensorView:
    made[name] = device.allocate(shape, data_type)
    return made[name]


class IOBinding:
    """Host memory may be bound to an engine on a GPU; it is then copied at each run. One thread at a time."""

    def __init__(self, engine: Engine, context: Context) -> None:
        self._context, self._device = context, engine.device
        self._bindings = {each.name: each for each in engine.bindings()}
        self._inputs: dict[str, Any] = {}
        # None where the caller gave no memory.
        self._outputs: dict[str, TensorView | None] = {}
        self._made: dict[str, TensorView] = {}

    def _expect(self, name: str, io_mode: str) -> str:
        if name not in self._bindings or self._bindings[name].io_mode != io_mode:
            raise Error(f"there is no {io_mode} {name!r}", "not_found")
        return name

    def _borrow(
        self, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], address: int
    ) -> TensorView:
        size = math.prod(shape) * np.dtype(element_type).itemsize
        return TensorView(address, size, element_type, shape, _location(device_type), device_id)

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[self._expect(name, "input")] = arr_on_cpu

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self._inputs[self._expect(name, "input")] = self._borrow(
            device_type, device_id, element_type, shape, buffer_ptr
        )

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[self._expect(name, "input")] = ortvalue.view

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """With no buffer, each run puts the output in new memory on the engine's device."""
        view = None
        if buffer_ptr is not None:
            if element_type is None or shape is None:
                raise Error(f"the buffer for {name!r} needs an element_type and a shape")
            view = self._borrow(device_type, device_id, element_type, shape, buffer_ptr)
        self._outputs[self._expect(name, "output")] = view

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[self._expect(name, "output")] = ortvalue.view

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        self._device.synchronize()

    def synchronize_outputs(self) -> None:
        self._context.synchronize()

    def get_outputs(self) -> list[OrtValue]:
        if missing := [name for name in self._outputs if name not in self._made]:
            raise Error(f"{missing} have not been computed: call run_with_iobinding()", "invalid_state")
        return [OrtValue(self._made[name], self._device) for name in self._outputs]

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [value.numpy() for value in self.get_outputs()]

    def _placed(self, name: str, values: Any) -> Any:
        """An input where the engine reads it."""
        if isinstance(values, TensorView) and values.location in ("device", self._bindings[name].location):
            return values
        if self._bindings[name].location == "device":
            return self._device.upload(values)
        array = np.asarray(values)
        return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])

    def _bind_output(self, binding: EngineTensorBinding) -> None:
        name, target = binding.name, self._outputs.get(binding.name)
        if target is not None and target.location == binding.location:
            self._context.set_output_allocator(name, None)
            self._context.bind(name, target)
        else:
            # Not a method: the context would hold this object in a cycle that Python cannot collect.
            self._context.set_output_allocator(
                name, partial(_allocate, self._device, self._made, name, binding.data_type)
            )

    def run(self) -> None:
        self._made.clear()
        for name, binding in self._bindings.items():
            if binding.io_mode == "output":
                self._bind_output(binding)
            elif name in self._inputs:
                self._context.bind(name, self._placed(name, self._inputs[name]))
            else:
                self._context.unbind(name)
        self._context.enqueue()
        for name, target in self._outputs.items():
            if target is None:
                continue
            found = self._bindings[name].data_type, self._context.shape(name)
            if found != (target.data_type, target.shape):
                raise Error(f"{name!r} is {found}, but is bound to {target}")
            if name in self._made:
                self._device.copy(target, self._made[name])
            self._made[name] = target
        self._device.synchronize()
        self._context.synchronize()
