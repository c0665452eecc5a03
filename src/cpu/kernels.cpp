#include "cpu/kernels.h"

#include "base/format.h"
#include "cpu/product/product.h"

namespace tenon::cpu {
namespace {

/// Stores `value_of(i)` as the i-th row-major element of an int64 output.
template <class ValueOf>
LaunchPointer bind_sequence(const Site& site, const ValueOf& value_of) {
  return make_launch([value_of, nest = Nest::over(site.outputs)](const Arguments& arguments) {
    auto* const out = static_cast<int64_t*>(arguments.operands[0]);
    for (int64_t i = 0, size = nest.size(); i < size; ++i) out[nest.offset(0, i)] = value_of(i);
  });
}

/// A kernel that has nothing to decide before it knows its extents.
class PlainKernel final : public native::Kernel {
 public:
  PlainKernel(native::KernelSpec spec, std::shared_ptr<ThreadPool> pool)
      : spec_(std::move(spec)), pool_(std::move(pool)) {}

  LaunchPointer bind(ir::SymbolValues symbols) const override {
    const Site site = site_of(spec_, symbols, pool_);
    const auto bind_op = [&]<class Op>(const Op& op) -> LaunchPointer {
      if constexpr (std::is_same_v<Op, ir::Iota>) {
        return bind_sequence(site, [](int64_t index) { return index; });
      } else if constexpr (std::is_same_v<Op, ir::FromExtents>) {
        return bind_sequence(site,
                             [values = evaluate(op.elements, symbols)](int64_t i) { return values[i]; });
      } else if constexpr (requires { cpu::bind(op, site); }) {
        return cpu::bind(op, site);
      } else if constexpr (requires { cpu::bind(op, site, symbols); }) {
        return cpu::bind(op, site, symbols);
      } else {
        fail(Status::not_supported, "{}: {} is not a kernel", spec_.name, kind_name(spec_.op));
      }
    };
    return std::visit(bind_op, spec_.op);
  }

  std::string tactic() const override {
    const DataType type = (spec_.inputs.empty() ? spec_.outputs : spec_.inputs)[0].type;
    return own_tactic(kind_name(spec_.op), type, ir::register_type(type));
  }

 private:
  native::KernelSpec spec_;
  std::shared_ptr<ThreadPool> pool_;
};

}  // namespace

std::shared_ptr<const native::Kernel> compile_kernel(const native::KernelSpec& spec, ir::SymbolValues typical,
                                                     const std::shared_ptr<ThreadPool>& pool) {
  if (epilogue_of(spec.op) != nullptr) return compile_product(spec, typical, pool);
  return std::make_shared<PlainKernel>(spec, pool);
}

}  // namespace tenon::cpu
