#include "tenon/custom_operator.h"

#include "c/handles.h"

using namespace tenon;
using namespace tenon::c;

namespace {

using Attributes = CustomOperator::Attributes;

template <class T>
TensorList list_of_all(std::span<const T> tensors) {
  TensorList list;
  for (const T& tensor : tensors) {
    if constexpr (std::is_same_v<T, TensorType>) {
      list.add("", TensorView{tensor.type, tensor.shape});
    } else {
      list.add("", tensor);
    }
  }
  return list;
}

template <class T>
std::pair<int32_t, Tensor> kind_and_value(const T& value) {
  if constexpr (std::is_same_v<T, Tensor>) {
    return {TENON_ATTRIBUTE_TENSOR, value};
  } else if constexpr (std::is_same_v<T, std::string>) {
    return {TENON_ATTRIBUTE_STRING,
            Tensor::copy_of(DataType::uint8, {std::ssize(value)}, std::as_bytes(std::span(value)))};
  } else if constexpr (std::is_arithmetic_v<T>) {
    return {TENON_ATTRIBUTE_NUMBERS, Tensor::of<T>({}, {value})};
  } else {
    return {TENON_ATTRIBUTE_NUMBERS, Tensor::of({std::ssize(value)}, value)};
  }
}

/// Calls `function` with the operands as C sees them, and then `rest`.
void call_with(const auto& function, void* data, const TensorList& inputs, const Attributes& attributes,
               const auto&... rest) {
  TensorList values;
  std::vector<tenon_attribute> described;
  for (const auto& [name, attribute] : attributes) {
    const auto [kind, tensor] = std::visit([](const auto& each) { return kind_and_value(each); }, attribute);
    values.add(name, tensor);
    described.push_back({kind, values.items().back()});
  }
  const tenon_operands operands{inputs.items().data(), described.data(), inputs.count(), values.count()};
  call(function, data, &operands, rest...);
}

CustomOperator::Kernel kernel_from(tenon_kernel_function kernel, const std::shared_ptr<void>& held) {
  if (kernel == nullptr) return nullptr;
  return [kernel, held](std::span<const TensorView> inputs, std::span<const TensorView> outputs,
                        const Attributes& attributes, void* stream) {
    const TensorList results = list_of_all(outputs);
    call_with(kernel, held.get(), list_of_all(inputs), attributes, results.items().data(), results.count(),
              stream);
  };
}

/// `convert` makes a result of each tensor that `function` adds.
template <class T>
std::function<std::vector<T>(std::span<const T>, const Attributes&)> rule_from(
    tenon_operator_function function, const std::shared_ptr<void>& held, T (*convert)(const tenon_tensor&)) {
  if (function == nullptr) return nullptr;
  return [=](std::span<const T> inputs, const Attributes& attributes) {
    tenon_tensors outputs{TensorList()};
    call_with(function, held.get(), list_of_all(inputs), attributes, &outputs);
    std::vector<T> results;
    for (const tenon_tensor& output : outputs.value.items()) results.push_back(convert(output));
    return results;
  };
}

TensorType type_of(const tenon_tensor& tensor) {
  return {static_cast<DataType>(tensor.data_type), dims_of(tensor.shape, tensor.rank)};
}

Tensor copy_of(const tenon_tensor& tensor) { return tensor_from(tensor).clone(); }

}  // namespace

tenon_status tenon_register_operator(const tenon_operator* definition, tenon_user user) {
  return guarded([&] {
    const auto held = hold(user);
    register_operator({.domain = text(given(definition, "the operator").domain),
                       .op_type = text(definition->op_type),
                       .infer = rule_from(definition->infer, held, type_of),
                       .compute = rule_from(definition->compute, held, copy_of),
                       .cpu_kernel = kernel_from(definition->cpu_kernel, held),
                       .cuda_kernel = kernel_from(definition->cuda_kernel, held)});
  });
}
