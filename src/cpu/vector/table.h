#pragma once

#include "cpu/vector/copy.h"
#include "cpu/vector/elementwise.h"
#include "cpu/vector/multiply.h"
#include "cpu/vector/pool.h"
#include "cpu/vector/requantize.h"
#include "cpu/vector/rows.h"
#include "cpu/vector/streak.h"
#include "cpu/vector/winograd.h"
#include "cpu/visit_type.h"

namespace tenon::cpu {
namespace {

inline Loop common_loop(ir::ScalarOp op, DataType type) {
  if (type == DataType::int32) return loop_of<int32_t>(op);
  return type == DataType::boolean ? loop_of<bool>(op) : loop_of<float>(op);
}

inline Loop float_cast(DataType from, DataType to) {
  const auto with = [&]<class T>(T /*zero*/) {
    return from == DataType::float32 ? kCastLoop<float, T> : kCastLoop<T, float>;
  };
  const DataType other = from == DataType::float32 ? to : from;
  if (other == DataType::float16) return with(scalar::Half{});
  if (other == DataType::bfloat16) return with(scalar::BFloat16{});
  if (other == DataType::float8_e4m3fn) return with(scalar::Float8{});
  return visit_register_type(other, with);
}

constexpr VectorKernels make_table(const char* name) {
  return {.name = name,
          .lanes = kLanes,
          .panel_width = kPanelVectors * kLanes,
          .common_loop = common_loop,
          .float_cast = float_cast,
          .run_streak = run_streak,
          .copy = copy,
          .gather_rows = gather_rows,
          .multiply = multiply,
          .multiply_small_integers = multiply_small_integers,
          .multiply_depthwise = multiply_in_strips<Factors::depthwise>,
          .requantize = requantize,
          .pool = pool,
          .winograd_filter = winograd_filter,
          .winograd_input = winograd_input,
          .winograd_output = winograd_output,
          .softmax = softmax,
          .normalize = normalize,
          .attend_alone = attend_alone,
          .advance_softmax = advance_softmax,
          .scale_columns = scale_columns};
}

}  // namespace
}  // namespace tenon::cpu
