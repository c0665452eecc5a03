#pragma once

#include <string>
#include <unordered_map>

#include "onnx/model.h"
#include "onnx/packed_sequence.h"

namespace tenon::onnx {

/// A tensor of codes that stand for (code - zero_point) * scale. The zero point, and for a plain integer
/// product the scale, may be absent.
struct Quantized {
  Expr codes;
  Expr scale;
  Expr zero_point;
};

/// What an ONNX name stands for: a tensor, a sequence, or neither (an empty optional, an absent input).
struct Datum {
  Datum() = default;
  Datum(const Expr& tensor) : tensor(tensor) {}
  Datum(const PackedSequence& elements) : packed(std::make_shared<const PackedSequence>(elements)) {}
  static Datum sequence_of(Exprs elements) {
    Datum datum;
    datum.sequence = std::make_shared<const Exprs>(std::move(elements));
    return datum;
  }

  bool is_sequence() const { return sequence || packed; }

  Expr tensor;
  std::shared_ptr<const Exprs> sequence;  ///< If its length is known when building.
  std::shared_ptr<const PackedSequence> packed;
  /// For DequantizeLinear's output, its inputs, so that a product can work on the codes.
  std::shared_ptr<const Quantized> quantized;
  int use = -1;  ///< Its number in Uses.
  /// In a report, the output of a node that could not be imported.
  bool is_unknown = false;
};

/// The main graph, or one call of a function.
struct Frame {
  const Opsets* opsets = nullptr;
  Attributes attributes;  ///< What the function's attribute references stand for.
  std::string prefix;     ///< Of the names of its nodes and tensors.
  bool is_pinned_fp32 = false;
};

/// The names that one graph defines.
struct Scope {
  Region& region;
  const Frame& frame;
  const Scope* parent = nullptr;
  const Graph* graph = nullptr;  ///< Null in a function.
  int depth = 0;
  std::unordered_map<std::string, Datum> names;
};

}  // namespace tenon::onnx
