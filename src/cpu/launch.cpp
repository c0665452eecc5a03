#include "cpu/launch.h"

#include "base/format.h"
#include "cpu/vector/kernels.h"

namespace tenon::cpu {

std::vector<View> Site::operands() const {
  std::vector<View> all = inputs;
  all.insert(all.end(), outputs.begin(), outputs.end());
  return all;
}

std::vector<DataType> types_of(const std::vector<View>& views) {
  std::vector<DataType> types(views.size());
  for (size_t i = 0; i < views.size(); ++i) types[i] = views[i].type;
  return types;
}

std::string own_tactic(std::string_view kernel, DataType stored, DataType computed) {
  return format("{} {} {}{}", kernel, vector_kernels().name, computed,
                stored == computed ? "" : format(", stored as {}", stored));
}

Site site_of(const native::KernelSpec& spec, ir::SymbolValues symbols, std::shared_ptr<ThreadPool> pool) {
  const auto views = [&](const std::vector<native::Operand>& operands) {
    std::vector<View> result(operands.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      result[i] = {operands[i].type, evaluate(operands[i].shape, symbols),
                   evaluate(operands[i].strides, symbols)};
    }
    return result;
  };
  return {std::move(pool), views(spec.inputs), views(spec.outputs)};
}

}  // namespace tenon::cpu
