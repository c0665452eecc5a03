#include "onnx/custom.h"

#include <algorithm>
#include <mutex>

#include "onnx/import.h"
#include "onnx/narrow.h"
#include "tenon/custom_operator.h"

namespace tenon::onnx {
namespace {

using Definition = std::shared_ptr<const CustomOperator>;

class Registry {
 public:
  static Registry& instance() {
    static Registry registry;
    return registry;
  }
  void add(const Definition& definition) {
    const std::lock_guard lock(mutex_);
    definitions_[{definition->domain, definition->op_type}] = definition;
  }
  Definition find(std::string_view domain, std::string_view name) {
    const std::lock_guard lock(mutex_);
    const auto found = definitions_.find({std::string(domain), std::string(name)});
    return found == definitions_.end() ? nullptr : found->second;
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Definition> definitions_;
};

CustomOperator::Attributes attributes_of(const Call& call) {
  CustomOperator::Attributes attributes;
  for (const auto& entry : call.node().attributes) {
    const std::string& name = entry.first;
    if (!call.has(name)) continue;
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::is_constructible_v<tenon::Attribute, T>) {
            attributes.emplace(name, value);
          } else {
            fail(Status::not_supported, "attribute '{}' is of a kind that a custom operator cannot take",
                 name);
          }
        },
        *call.find(name));
  }
  return attributes;
}

/// Turns dynamic extents into the negative numbers that a shape rule sees, and back.
class ExtentCodes {
 public:
  int64_t encode(const Extent& extent) {
    if (const std::optional<int64_t> fixed = extent.constant()) return *fixed;
    const ptrdiff_t index = std::find(dynamic_.begin(), dynamic_.end(), extent) - dynamic_.begin();
    if (index == std::ssize(dynamic_)) dynamic_.push_back(extent);
    return kFirst - index;
  }
  Extent decode(int64_t code, const Call& call) const {
    if (code >= 0) return code;
    if (code == -1) return call.builder().new_symbol(call.node().name);
    check(kFirst - code < std::ssize(dynamic_), "the shape rule gave the extent {}, which no input has",
          code);
    return dynamic_[kFirst - code];
  }

 private:
  static constexpr int64_t kFirst = -2;
  Extents dynamic_;
};

void check_is_plain(DataType type) {
  if (is_narrow(type)) fail(Status::not_supported, "a custom operator cannot take or give {}", type);
}

/// So that whatever the user's code throws is reported with its node.
template <class Function>
auto reporting_errors(const Function& function) {
  try {
    return function();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(Status::runtime_error, error.what());
  }
}

Results import_custom(Call& call) {
  const Definition definition = Registry::instance().find(call.node().domain, call.node().op_type);
  const CustomOperator::Attributes attributes = attributes_of(call);
  const Exprs inputs = call.tensors();
  ExtentCodes codes;
  std::vector<TensorType> input_types;
  for (const Expr& input : inputs) {
    check_is_plain(input.onnx_type());
    Dims& dims = input_types.emplace_back(TensorType{input.type()}).shape;
    for (const Extent& extent : input.shape()) dims.push_back(codes.encode(extent));
  }
  std::vector<std::pair<DataType, Shape>> outputs;
  bool follows_data = false;
  for (const TensorType& output :
       reporting_errors([&] { return definition->infer(input_types, attributes); })) {
    check_is_plain(output.type);
    follows_data |= std::ranges::count(output.shape, -1) > 0;
    Shape& shape = outputs.emplace_back(output.type, Shape()).second;
    for (const int64_t code : output.shape) shape.push_back(codes.decode(code, call));
  }
  check(definition->compute || !follows_data, "the shape rule gave an extent of -1, which needs `compute`");
  const CustomOperator::Kernel kernel =
      call.options().is_for_gpu ? definition->cuda_kernel : definition->cpu_kernel;
  if (definition->compute && (follows_data || !kernel)) {
    return call.on_host(inputs, outputs, [definition, attributes](std::span<const Tensor> values) {
      return reporting_errors([&] { return definition->compute(values, attributes); });
    });
  }
  ir::Custom custom{definition->op_type};
  if (kernel) {
    custom.launch = [kernel, attributes](auto input_views, auto output_views, void* stream) {
      reporting_errors([&] { kernel(input_views, output_views, attributes, stream); });
    };
  }
  return call.append(std::move(custom), inputs, outputs);
}

constexpr Operator kCustom = {"", import_custom};

}  // namespace

const Operator* find_custom_operator(std::string_view domain, std::string_view name) {
  return Registry::instance().find(domain, name) ? &kCustom : nullptr;
}

}  // namespace tenon::onnx

void tenon::register_operator(CustomOperator definition) {
  onnx::check(!definition.op_type.empty() && definition.infer &&
                  (definition.compute || definition.cpu_kernel || definition.cuda_kernel),
              "a custom operator needs an op_type, a shape rule and a kernel");
  const onnx::Operator* existing = onnx::find_operator(definition.domain, definition.op_type);
  onnx::check(existing == nullptr || existing == &onnx::kCustom,
              "'{}' is built in; give yours a domain of its own", definition.op_type);
  onnx::Registry::instance().add(std::make_shared<const CustomOperator>(std::move(definition)));
}
