#include "cpu/product/requantization.h"

#include <bit>
#include <cmath>

namespace tenon::cpu {
namespace {

using ir::ScalarOp;

bool is_code(float value) { return value >= 0 && value <= 255 && value == std::trunc(value); }

/// Reads a tail from its result backwards. Each step takes an instruction's index, and on a match moves it to
/// the instruction that was read.
class RequantizationMatcher {
 public:
  explicit RequantizationMatcher(const Product& product) : product_(product), code_(product.tail.code) {}

  std::optional<RequantizingTail> match() {
    Requantization& form = found_.form;
    int at = product_.tail.results[0];
    form.is_decoded = product_.output.type == DataType::float32;
    if (!form.is_decoded && product_.output.type != DataType::uint8) return std::nullopt;
    if (!(form.is_decoded ? round_trip(at, form.result) : encoding(at, form.result))) return std::nullopt;
    form.has_relu = unary(at, ScalarOp::relu);
    if (scaled_sum(at)) return found_;

    if (!is(at, ScalarOp::add)) return std::nullopt;
    for (int side = 0; side < 2; ++side) {
      int branch = code_[at].arguments[side];
      if (round_trip(branch, form.branch) && scaled_sum(branch) && residual(code_[at].arguments[1 - side]))
        return found_;
    }
    return std::nullopt;
  }

 private:
  bool is(int at, ScalarOp op, DataType type = DataType::float32) const {
    return code_[at].op == op && code_[at].type == type;
  }

  bool unary(int& at, ScalarOp op, DataType type = DataType::float32) const {
    if (!is(at, op, type)) return false;
    at = code_[at].arguments[0];
    return true;
  }

  bool with_literal(int& at, ScalarOp op, float& value) const {
    if (!is(at, op) || !is(code_[at].arguments[1], ScalarOp::literal)) return false;
    value = static_cast<float>(code_[code_[at].arguments[1]].real);
    return unary(at, op);
  }

  /// -1 unless the instruction loads an extra that is stored in this type.
  int extra_at(int at, DataType type) const {
    const int extra = is(at, ScalarOp::operand, type) ? code_[at].arguments[0] - 1 : -1;
    return extra >= 0 && product_.extras[extra].type == type ? extra : -1;
  }

  bool with_term(int& at, ScalarOp op, DataType type, RequantizingTail::Term& term) const {
    if (!is(at, op, type)) return false;
    const int other = code_[at].arguments[1];
    if (is(other, ScalarOp::literal, type)) {
      term = {-1, is_floating(type) ? std::bit_cast<uint32_t>(static_cast<float>(code_[other].real))
                                    : static_cast<uint32_t>(code_[other].integer)};
      return unary(at, op, type);
    }
    const int extra = extra_at(other, type);
    if (extra < 0) return false;
    const View& view = product_.extras[extra];
    for (int axis = 0; axis < view.rank(); ++axis) {
      const bool is_per_channel = axis == product_.channel_axis(view) && view.strides[axis] == 1;
      if (view.shape[axis] > 1 && view.strides[axis] != 0 && !is_per_channel) return false;
    }
    term = {extra};
    return unary(at, op, type);
  }

  bool encoding(int& at, Coding& coding) const {
    float upper = 0;
    coding = {};
    if (!unary(at, ScalarOp::cast, DataType::uint8) || !with_literal(at, ScalarOp::min, upper) ||
        upper != 255 || !unary(at, ScalarOp::relu)) {
      return false;
    }
    with_literal(at, ScalarOp::add, coding.zero_point);
    return is_code(coding.zero_point) && unary(at, ScalarOp::round) &&
           with_literal(at, ScalarOp::div, coding.scale);
  }

  bool decoding(int& at, Coding& coding) const {
    coding = {};
    if (!with_literal(at, ScalarOp::mul, coding.scale)) return false;
    with_literal(at, ScalarOp::sub, coding.zero_point);
    return is_code(coding.zero_point) && unary(at, ScalarOp::cast);
  }

  bool round_trip(int& at, Coding& coding) const {
    Coding back;
    return decoding(at, back) && encoding(at, coding) && back.scale == coding.scale &&
           back.zero_point == coding.zero_point;
  }

  bool scaled_sum(int at) {
    auto& terms = found_.terms = {};
    with_term(at, ScalarOp::add, DataType::float32, terms[Requantization::bias]);
    if (!with_term(at, ScalarOp::mul, DataType::float32, terms[Requantization::scale]) ||
        !unary(at, ScalarOp::cast)) {
      return false;
    }
    with_term(at, ScalarOp::add, DataType::int32, terms[Requantization::integer_bias]);
    with_term(at, ScalarOp::sub, DataType::int32, terms[Requantization::correction]);
    return is(at, ScalarOp::operand, DataType::int32) && code_[at].arguments[0] == 0;
  }

  /// It must be laid out as the output.
  bool residual(int at) {
    if (!decoding(at, found_.form.residual)) return false;
    found_.residual = extra_at(at, DataType::uint8);
    if (found_.residual < 0) return false;
    const View& output = product_.output;
    for (int axis = 0; axis < output.rank(); ++axis) {
      if (output.shape[axis] > 1 && product_.extras[found_.residual].strides[axis] != output.strides[axis])
        return false;
    }
    return true;
  }

  const Product& product_;
  const std::vector<ir::Instruction>& code_;
  RequantizingTail found_;
};

}  // namespace

std::optional<RequantizingTail> match_requantization(const Product& product) {
  return product.tail.empty() ? std::nullopt : RequantizationMatcher(product).match();
}

}  // namespace tenon::cpu
