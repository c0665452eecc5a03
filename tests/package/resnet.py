"""Pretrained ResNet-50 as an ONNX graph, written from its weights so that the tests need no PyTorch."""

from typing import Any

import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file


def pretrained_resnet50() -> onnx.ModelProto:
    weights = load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))
    nodes: list[onnx.NodeProto] = []

    def node(operator: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"t{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def convolve(x: str, convolution: str, norm: str, stride: int = 1) -> str:
        weight = f"{convolution}.weight"
        x = node("Conv", x, weight, strides=[stride] * 2, pads=[weights[weight].shape[-1] // 2] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return node("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    x = node("Relu", convolve("image", "conv1", "bn1", 2))
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate((3, 4, 6, 3), start=1):
        for block in range(blocks):
            name, stride = f"layer{stage}.{block}", 2 if block == 0 and stage > 1 else 1
            y = node("Relu", convolve(x, f"{name}.conv1", f"{name}.bn1"))
            y = node("Relu", convolve(y, f"{name}.conv2", f"{name}.bn2", stride))
            y = convolve(y, f"{name}.conv3", f"{name}.bn3")
            if block == 0:
                x = convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
            x = node("Relu", node("Add", x, y))
    logits = node("Gemm", node("Flatten", node("GlobalAveragePool", x)), "fc.weight", "fc.bias", transB=1)

    graph = helper.make_graph(
        nodes,
        "resnet50",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, "height", "width"])],
        [helper.make_tensor_value_info(logits, TensorProto.FLOAT, ["batch", 1000])],
        [numpy_helper.from_array(values, name) for name, values in weights.items() if values.ndim > 0],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
