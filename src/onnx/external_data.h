#pragma once

#include <map>
#include <string>
#include <vector>

#include "onnx/read.h"

namespace tenon::onnx {

Bytes map_file(const std::string& path);

/// Finds the bytes of tensors that lie outside the model's own file.
class ExternalData {
 public:
  /// Refuses all external data.
  ExternalData() = default;
  static ExternalData in_folder(const std::string& folder);
  static ExternalData beside_file(const std::string& path);
  static ExternalData in_blob(const Bytes& blob);

  bool is_stripped(const std::string& location) const;
  Bytes find(const std::string& tensor, const std::string& location, int64_t offset, int64_t size);

 private:
  const Bytes& open(const std::string& tensor, const std::string& location);

  std::string folder_;
  /// Where symbolic links may lead: the model's folder, and those that the model's own link leads to. A
  /// Hugging Face cache links a model and its data to its folders of blobs.
  std::vector<std::string> roots_;
  std::map<std::string, Bytes> files_;
  bool is_split_ = false;
};

/// Throws if the bytes are a Git LFS pointer in place of the file that `what` names.
void reject_lfs_pointer(std::span<const std::byte> bytes, const std::string& what);

}  // namespace tenon::onnx
