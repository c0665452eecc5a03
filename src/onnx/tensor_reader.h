#pragma once

#include <optional>
#include <string>

#include "onnx/external_data.h"
#include "onnx/fields.h"

namespace tenon::onnx {

struct ParsedTensor {
  Initializer initializer;
  std::string other_type;  ///< If set, what it is, and only its name was read.
};

/// Reads the TensorProto messages of one file.
class TensorReader {
 public:
  /// `owner` keeps the messages alive; with none, elements are copied.
  TensorReader(std::shared_ptr<const void> owner, ExternalData external)
      : owner_(std::move(owner)), external_(std::move(external)) {}

  ParsedTensor dense(ByteSpan message);
  ParsedTensor sparse(ByteSpan message);

 private:
  std::shared_ptr<const void> owner_;
  ExternalData external_;
};

/// As in "a tensor of strings", for an element type that Tenon lacks.
std::string describe_other_type(int64_t number);
void check_rank(size_t rank, const std::string& tensor);

}  // namespace tenon::onnx
