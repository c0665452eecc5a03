"""Writes, for each interface in TensorRT's headers, a class whose every method fails the test."""

import re
import sys
from pathlib import Path

NAMESPACES = {
    "NvInferImpl.h": "nvinfer1::apiv",
    "NvInferRuntimeCommon.h": "nvinfer1",
    "NvOnnxParser.h": "nvonnxparser",
}
INTERFACE = re.compile(
    r"^class (V\w+|IParser\w*|IPluginRegistry)\b[^;{]*\{(.*?)^\};", re.DOTALL | re.MULTILINE
)
PURE_METHOD = re.compile(r"\bvirtual\s+([^;{}]*?(\w+)\s*\([^;{}]*?)=\s*0\s*;")


def stubs(header: Path, namespace: str) -> str:
    text = re.sub(r"//.*|\bTRT_(DEPRECATED|NODISCARD)\b", "", header.read_text())
    lines = [f"namespace {namespace} {{"]
    for interface, body in INTERFACE.findall(text):
        lines.append(f"struct Stub{interface} : {interface} {{")
        for signature, method in PURE_METHOD.findall(body):
            if "~" not in signature:
                lines.append(f'  {signature} override {{ tenon::rig::unexpected("{interface}::{method}"); }}')
        lines.append("};")
    return "\n".join([*lines, "}\n"])


if __name__ == "__main__":
    headers, output = map(Path, sys.argv[1:])
    output.write_text("".join(stubs(headers / name, namespace) for name, namespace in NAMESPACES.items()))
