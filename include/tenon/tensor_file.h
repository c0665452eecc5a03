#pragma once

#include <string>
#include <vector>

#include "tenon/tensor.h"

namespace tenon {

/// Reads an .npy file or an ONNX TensorProto (.pb).
TENON_API Tensor load_tensor(const std::string& path);
/// Reads an .npz or .safetensors file.
TENON_API NamedTensors load_tensors(const std::string& path);
/// Writes an .npz file, in one step.
TENON_API void save_tensors(const std::string& path, const NamedTensors& tensors);

/// Reads PREFIX_0.pb, PREFIX_1.pb and so on, as in ONNX's test data. A file that holds one of `names` gets
/// that name, and any other the name at its position.
TENON_API NamedTensors load_tensor_folder(const std::string& folder, const std::string& prefix,
                                          const std::vector<std::string>& names);
/// Writes the tensors in the order of `names`, in place of any earlier set, and creates the folder if need
/// be.
TENON_API void save_tensor_folder(const std::string& folder, const std::string& prefix,
                                  const std::vector<std::string>& names, const NamedTensors& tensors);

}  // namespace tenon
