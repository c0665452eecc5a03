#include <algorithm>
#include <set>

#include "base/format.h"
#include "base/os.h"
#include "onnx/write.h"
#include "tensorrt/engine.h"
#include "tensorrt/library.h"

namespace tenon::tensorrt {
namespace {

using NameQuery = int32_t (nv::IRefitter::*)(int32_t, const char**) noexcept;

/// Copies, since the strings are the engine's. An unnamed weight gives an empty one.
std::vector<std::string> names_from(nv::IRefitter& refitter, NameQuery query) {
  std::vector<const char*> pointers(std::max((refitter.*query)(0, nullptr), 0));
  if (!pointers.empty()) (refitter.*query)(static_cast<int32_t>(pointers.size()), pointers.data());
  std::vector<std::string> names;
  names.reserve(pointers.size());
  for (const char* name : pointers) names.emplace_back(name != nullptr ? name : "");
  return names;
}

/// Integers of 32 and 64 bits are shapes and indices, and the parser narrows float64.
bool holds_weights(DataType type) {
  return is_floating(type) ? type != DataType::float64 : bit_width(type) <= 8;
}

/// Those that the parser folds into weights of its own, and that its refitter folds again.
std::set<std::string> batch_norm_weights(const onnx::Graph& graph) {
  std::set<std::string> names;
  for (const onnx::Node& node : graph.nodes) {
    if (node.op_type == "BatchNormalization") names.insert(node.inputs.begin(), node.inputs.end());
  }
  return names;
}

Tensor copy_to_host(const TensorView& view, native::Device& gpu) {
  if (view.buffer.location == Location::host)
    return Tensor(view.type, view.shape, view.buffer.data, nullptr).clone();
  Tensor copy(view.type, view.shape);
  gpu.copy(copy.data(), view.buffer.data, copy.byte_size(), nullptr);
  gpu.synchronize(nullptr);
  return copy;
}

}  // namespace

void Engine::find_weights() {
  const std::unique_ptr<nv::IRefitter> refitter = library::create_refitter(*engine_, errors_);
  const std::vector<std::string> names = names_from(*refitter, &nv::IRefitter::getAllWeights);
  was_stripped_ = !names_from(*refitter, &nv::IRefitter::getMissingWeights).empty();
  if (!model_) {
    for (const std::string& name : names) {
      const auto prototype = name.empty() ? std::nullopt : line::weight_prototype(*refitter, name.c_str());
      if (!prototype) continue;
      const auto type = static_cast<DataType>(prototype->type);
      const os::MappedFile zeros = os::map_zeros(byte_size(type, prototype->count));
      weights_.push_back(
          {name, Tensor(type, {prototype->count}, const_cast<std::byte*>(zeros.bytes.data()), zeros.owner),
           true});
    }
    return;
  }
  std::set<std::string> refittable(names.begin(), names.end());
  if (line::kHasParserRefitter) refittable.merge(batch_norm_weights(model_->graph));
  for (const onnx::Initializer& weight : model_->graph.initializers) {
    if (!refittable.contains(weight.name) || !holds_weights(weight.value.type())) continue;
    weights_.push_back(weight);
    values_[weight.name] = weight.value;
  }
}

std::vector<std::string> Engine::weight_names() const {
  std::vector<std::string> names;
  names.reserve(weights_.size());
  for (const onnx::Initializer& weight : weights_) names.push_back(weight.name);
  return names;
}

std::vector<backend::RangedTensor> Engine::ranged_tensors() const {
  std::vector<backend::RangedTensor> ranged;
  if (!model_) return ranged;
  const auto& initializers = model_->graph.initializers;
  const auto initializer = [&](const std::string& name) {
    const auto found = std::ranges::find(initializers, name, &onnx::Initializer::name);
    return found != initializers.end() ? &found->value : nullptr;
  };
  for (const onnx::Node& node : model_->graph.nodes) {
    if (node.op_type != "QuantizeLinear" || node.inputs.size() < 3 || initializer(node.inputs[0]) != nullptr)
      continue;
    const Tensor* scale = initializer(node.inputs[1]);
    const Tensor* zero_point = initializer(node.inputs[2]);
    const bool is_refittable = std::ranges::count(weights_, node.inputs[1], &onnx::Initializer::name) > 0;
    if (is_refittable && scale != nullptr && scale->size() == 1 && zero_point != nullptr)
      ranged.push_back({node.inputs[0], node.inputs[1], zero_point->type()});
  }
  return ranged;
}

Tensor Engine::read_weight(const std::string& name) const {
  const auto found = values_.find(name);
  if (found == values_.end())
    fail(Status::not_supported, "TensorRT gives no weights back, so '{}' is unknown until it is refitted",
         name);
  return found->second;
}

void Engine::apply(const NamedTensors& values, int max_threads, bool& has_begun) {
  const std::unique_ptr<nv::IRefitter> refitter = library::create_refitter(*engine_, errors_);
  errors_.check(refitter->setMaxThreads(max_threads), "limit the refit's threads");
  const auto commit = [&] {
    if (const auto missing = names_from(*refitter, &nv::IRefitter::getMissingWeights); !missing.empty()) {
      fail(Status::not_ready,
           "nothing was refitted: TensorRT fused the new weights with '{}', so give those too",
           join(missing, "', '"));
    }
    has_begun = true;
    if (!line::kContextsSurviveRefit) ++generation_;
    errors_.check(refitter->refitCudaEngine(), "refit the engine");
  };
  if (model_ && line::kHasParserRefitter) {
    onnx::Model model = *model_;
    for (onnx::Initializer& weight : model.graph.initializers) {
      if (const auto found = values.find(weight.name); found != values.end()) weight.value = found->second;
    }
    const std::string complaint =
        line::refit_from_model(library::parser_refitter_factory(), *refitter, process_logger(),
                               onnx::serialize_model(model), commit);
    if (!complaint.empty())
      fail(Status::runtime_error, "nothing was refitted: TensorRT's parser failed: {}", complaint);
    return;
  }
  for (const auto& [name, value] : values) {
    const nv::Weights weights{static_cast<nv::DataType>(value.type()), value.data(), value.size()};
    errors_.check(refitter->setNamedWeights(name.c_str(), weights), format("take weight '{}'", name),
                  Status::invalid_argument);
  }
  commit();
}

void Engine::refit(std::span<const backend::NamedWeight> weights, int max_threads) {
  NamedTensors values = values_;
  for (const backend::NamedWeight& weight : weights)
    values[weight.name] = copy_to_host(weight.values, *gpu_.device);
  call([&] {
    bool has_begun = false;
    try {
      apply(values, max_threads, has_begun);
    } catch (const Error& error) {
      // TensorRT may have refitted a part.
      if (has_begun && values_.size() < values.size())
        fail(error.status(), "{}; some weights may have changed, so load the plan again", error.what());
      if (has_begun) apply(values_, max_threads, has_begun);
      throw;
    }
  });
  values_ = std::move(values);
  is_refitted_ = true;
}

}  // namespace tenon::tensorrt
