#pragma once

#include <span>
#include <string>

#include "tenon/tensor.h"

/// Readers give tensors that own their elements. Their errors do not name the file.
namespace tenon::api {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

Tensor parse_npy(std::string_view content);
/// What comes before the elements in an .npy file.
std::string npy_header(const std::string& name, const Tensor& tensor);

NamedTensors parse_npz(std::string_view content);
void write_npz(const std::string& path, const NamedTensors& tensors);

NamedTensors parse_safetensors(std::string_view content);

/// Whether the file is an .npz or .safetensors one, by its name or content.
bool is_tensor_archive(const std::string& path);

}  // namespace tenon::api
