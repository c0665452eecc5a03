#include "api/tensor_formats.h"
#include "fuzz.h"
#include "onnx/read.h"

/// Gives the bytes to the reader of each format.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace tenon;
  fuzz::allowing_errors([&] { api::parse_npy({data, size}); });
  fuzz::allowing_errors([&] { api::parse_npz({data, size}); });
  fuzz::allowing_errors([&] { api::parse_safetensors({data, size}); });
  fuzz::allowing_errors([&] { onnx::read_tensor(fuzz::file_with(data, size)); });
  return 0;
}
