#pragma once

#include <span>
#include <string_view>

#include "onnx/call.h"

namespace tenon::onnx {

/// A node's outputs in order. Those that it does not want may be left off the end.
struct Results : std::vector<Datum> {
  using vector::vector;
  Results(const Expr& tensor) : vector{tensor} {}
  Results(const Exprs& tensors) : vector(tensors.begin(), tensors.end()) {}
  Results(std::vector<Datum> data) : vector(std::move(data)) {}
};

struct Operator {
  std::string_view name;
  Results (*import)(Call&);
  std::string_view note = {};  ///< Its limits and costs, for docs/operators.md.
};

struct OperatorFamily {
  std::string_view domain;
  std::span<const Operator> operators;
};

inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";
inline constexpr std::string_view kOnHost = "Runs on the host.";

/// Null if there is none.
const Operator* find_operator(std::string_view domain, std::string_view name);
/// The text of docs/operators.md.
std::string operator_manual();

}  // namespace tenon::onnx
