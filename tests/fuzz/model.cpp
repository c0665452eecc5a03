#include "fuzz.h"
#include "onnx/import.h"
#include "onnx/read.h"

/// Reads and imports an ONNX model. The engine's fuzzer goes on through the passes and the kernels.
extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  using namespace tenon;
  fuzz::allowing_errors([&] { onnx::import_model(onnx::parse_model({{data, size}})); });
  return 0;
}
