#include "cpu/product/activation.h"

#include <cmath>
#include <vector>

namespace tenon::cpu {
namespace {

using ir::ScalarOp;
using Form = std::optional<Activation>;

bool is_affine(const Activation& a) { return std::isinf(a.lower) && std::isinf(a.upper) && !a.is_gate; }
bool is_identity(const Form& a) { return a && is_affine(*a) && a->scale == 1 && a->shift == 0; }

/// `op(a(x), constant)`, unless that would merge two constants of one kind or cross the bounds.
Form with_constant(ScalarOp op, Activation a, float constant) {
  const bool can_clamp = !a.is_gate && a.factor == 1 && constant >= a.lower && constant <= a.upper;
  if (op == ScalarOp::max && can_clamp) {
    a.lower = constant;
  } else if (op == ScalarOp::min && can_clamp) {
    a.upper = constant;
  } else if (op == ScalarOp::add && is_affine(a) && a.shift == 0) {
    a.shift = constant;
  } else if (op == ScalarOp::mul && is_affine(a) && a.scale == 1 && a.shift == 0) {
    a.scale = constant;
  } else if (op == ScalarOp::mul && !is_affine(a) && a.factor == 1) {
    a.factor = constant;
  } else {
    return std::nullopt;
  }
  return std::isfinite(constant) ? Form(a) : std::nullopt;
}

Form form_of(const ir::Instruction& step, const ir::Program& tail, const std::vector<Form>& forms) {
  if (step.type != DataType::float32 || step.op == ScalarOp::literal) return std::nullopt;
  if (step.op == ScalarOp::operand) return Activation{};
  if (step.op == ScalarOp::relu && forms[step.arguments[0]]) {
    return with_constant(ScalarOp::max, forms[step.arguments[0]].value_or(Activation{}), 0);
  }
  for (int side = 0; side < 2 && arity(step.op) == 2; ++side) {
    Form form = forms[step.arguments[side]];
    if (!form) continue;
    const int other = step.arguments[1 - side];
    if (tail.code[other].op == ScalarOp::literal) {
      const auto constant = static_cast<float>(tail.code[other].real);
      if (step.op == ScalarOp::div && side == 0 && std::isnormal(1 / constant) && form->is_gate) {
        return with_constant(ScalarOp::mul, *form, 1 / constant);
      }
      return with_constant(step.op, *form, constant);
    }
    if (step.op == ScalarOp::mul && is_identity(forms[other]) && !form->is_gate) {
      form->is_gate = true;
      return form;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Activation> match_activation(const ir::Program& tail) {
  std::vector<Form> forms;
  forms.reserve(tail.code.size());
  for (const ir::Instruction& step : tail.code) forms.push_back(form_of(step, tail, forms));
  Form form = forms[tail.results[0]];
  if (form)
    form->is_floor = form->scale == 1 && form->shift == 0 && std::isinf(form->upper) && form->factor == 1 &&
                     !form->is_gate;
  return form;
}

}  // namespace tenon::cpu
