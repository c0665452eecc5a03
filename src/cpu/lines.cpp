// The kernels that walk along one axis in order: ArgReduce and Scan.

#include "cpu/chain.h"
#include "cpu/visit_type.h"
#include "ir/scalar_math.h"

namespace tenon::cpu {
namespace {

struct Line {
  const void* in;
  void* out;
  int64_t in_stride;
  int64_t out_stride;
  int64_t length;
};

template <class Op>
LaunchPointer bind_lines(const Op& op, const Site& site, DataType result_type,
                         void (*walk)(const Op&, const Line&)) {
  Chain chain(site);
  const Chain::Buffer input = chain.converted(chain.input(0), ir::register_type(site.inputs[0].type));
  chain.add({input}, chain.result(result_type), [&](const Site& step) {
    const View& in = step.inputs[0];
    const View& out = step.outputs[0];
    const Nest lines = Nest::over({in, out}, other_axes({op.axis}, in.rank())).in_order_of(0);
    const Line first{nullptr, nullptr, in.strides[op.axis], out.strides[op.axis], in.shape[op.axis]};
    return make_launch([=, pool = site.pool, in_size = in.element_size(),
                        out_size = out.element_size()](const Arguments& arguments) {
      pool->for_ranges(lines.size(), 20 + 2 * first.length, [&](int64_t begin, int64_t end, int /*worker*/) {
        Line line = first;
        for (int64_t index = begin; index < end; ++index) {
          line.in = advance(arguments.operands[0], lines.offset(0, index) * in_size);
          line.out = advance(arguments.operands[1], lines.offset(1, index) * out_size);
          walk(op, line);
        }
      });
    });
  });
  return chain.finish();
}

/// NaN counts as the extreme, as it does for min and max.
template <class T>
void find_extreme(const ir::ArgReduce& op, const Line& line) {
  const auto* in = static_cast<const T*>(line.in);
  const int64_t step = op.last ? -1 : 1;
  int64_t position = op.last && line.length > 0 ? line.length - 1 : 0;
  T extreme = line.length > 0 ? in[position * line.in_stride] : T{};
  for (int64_t i = position + step; i >= 0 && i < line.length && !scalar::is_nan(extreme); i += step) {
    const T value = in[i * line.in_stride];
    if (op.largest ? value <= extreme : value >= extreme) continue;
    extreme = value;
    position = i;
  }
  *static_cast<int64_t*>(line.out) = position;
}

template <class T>
void accumulate(const ir::Scan& op, const Line& line) {
  const bool multiplies = op.kind == ir::Reduction::product;
  T total = multiplies;
  for (int64_t i = 0; i < line.length; ++i) {
    const T value = static_cast<const T*>(line.in)[i * line.in_stride];
    total = multiplies ? scalar::mul(total, value) : scalar::add(total, value);
    static_cast<T*>(line.out)[i * line.out_stride] = total;
  }
}

}  // namespace

LaunchPointer bind(const ir::ArgReduce& op, const Site& site) {
  const auto walk =
      visit_register_type(site.inputs[0].type, []<class T>(T /*zero*/) { return find_extreme<T>; });
  return bind_lines(op, site, DataType::int64, walk);
}

LaunchPointer bind(const ir::Scan& op, const Site& site) {
  const DataType type = ir::register_type(site.inputs[0].type);
  return bind_lines(op, site, type,
                    visit_register_type(type, []<class T>(T /*zero*/) { return accumulate<T>; }));
}

}  // namespace tenon::cpu
