#include "tenon/network.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "api/reporter.h"
#include "api/subgraph.h"
#include "backend/load.h"
#include "base/os.h"
#include "onnx/read.h"
#include "onnx/write.h"

namespace tenon {
namespace {

void copy_out_of_files(onnx::Graph& graph);

void copy_out_of_files(std::vector<onnx::Node>& nodes) {
  for (onnx::Node& node : nodes) {
    for (auto& [name, attribute] : node.attributes) {
      if (auto* tensor = std::get_if<Tensor>(&attribute)) *tensor = tensor->clone();
      if (auto* subgraph = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute)) {
        auto copy = std::make_shared<onnx::Graph>(**subgraph);
        copy_out_of_files(*copy);
        *subgraph = std::move(copy);
      }
    }
  }
}

void copy_out_of_files(onnx::Graph& graph) {
  for (onnx::Initializer& weight : graph.initializers) weight.value = weight.value.clone();
  copy_out_of_files(graph.nodes);
}

onnx::Attribute to_onnx(const Attribute& attribute) {
  if (const auto* real = std::get_if<double>(&attribute)) return static_cast<float>(*real);
  if (const auto* tensor = std::get_if<Tensor>(&attribute)) return tensor->clone();
  return std::visit(
      []<class T>(const T& value) -> onnx::Attribute {
        if constexpr (!std::is_same_v<T, double>) return value;
        return {};
      },
      attribute);
}

std::vector<TensorInfo> describe(const std::vector<onnx::ValueInfo>& declared) {
  std::vector<TensorInfo> tensors;
  for (const onnx::ValueInfo& value : declared) {
    TensorInfo& tensor = tensors.emplace_back(TensorInfo{value.name, value.type});
    if (!value.shape) continue;
    Dims& shape = tensor.shape.emplace();
    for (const onnx::Dimension& dimension : *value.shape)
      shape.push_back(std::max<int64_t>(dimension.extent, -1));
  }
  return tensors;
}

}  // namespace

struct Network::State {
  struct Parsed {
    backend::ParseReport report;
    std::map<std::pair<std::string_view, int>, size_t> positions;
  };

  explicit State(onnx::Model source) : model(std::move(source)) {
    for (const onnx::ValueInfo& input : model.graph.inputs) tensors.insert(input.name);
    for (const onnx::Initializer& weight : model.graph.initializers) tensors.insert(weight.name);
    for (const onnx::Node& node : model.graph.nodes) {
      nodes.insert(node.name);
      tensors.insert(node.outputs.begin(), node.outputs.end());
    }
  }

  void expect_new(const std::string& name) const {
    if (name.empty()) fail(Status::invalid_argument, "a new tensor needs a name");
    if (tensors.contains(name)) fail(Status::invalid_argument, "the network already has a tensor '{}'", name);
  }

  void expect_known(const std::string& name) const {
    if (!tensors.contains(name))
      api::fail_unknown_name(name, "a tensor of the network", {tensors.begin(), tensors.end()});
  }

  const Parsed& parse(std::optional<Backend> backend) {
    const Backend parser = backend == Backend::tensorrt ? Backend::tensorrt : Backend::cpu;
    const std::lock_guard lock(mutex);
    if (const auto found = parsed.find(parser); found != parsed.end()) return found->second;
    Parsed& result = parsed.emplace(parser, Parsed{backend::parse(parser, model)}).first->second;
    for (size_t i = 0; const OnnxLayerOutputTensorMetadata& output : result.report.layer_outputs) {
      result.positions.insert({{output.layer_name, output.output_index}, i++});
    }
    return result;
  }

  onnx::Model model;
  std::set<std::string> tensors;
  std::set<std::string> nodes;
  std::mutex mutex;
  std::map<Backend, Parsed> parsed;
};

Network::Network(onnx::Model model) : state_(std::make_shared<State>(std::move(model))) {}

Network::Network(int opset)
    : Network(onnx::Model{.opsets = {{"", opset}}, .producer_name = "tenon", .graph = {.name = "network"}}) {}

Network Network::from_onnx(const std::string& path) {
  return api::Reporter().guard([&] {
    onnx::Model model = onnx::read_model(path);
    // Exporters overwrite a file in place, which would change a mapping under the engines built from it.
    copy_out_of_files(model.graph);
    for (onnx::Function& function : model.functions) copy_out_of_files(function.nodes);
    return Network(std::move(model));
  });
}

Network Network::from_onnx_bytes(std::span<const std::byte> bytes) {
  return Network(onnx::parse_model({bytes}));
}

std::shared_ptr<const onnx::Model> Network::model() const { return {state_, &state_->model}; }

Network::State& Network::edit() {
  if (state_.use_count() > 1) state_ = std::make_shared<State>(state_->model);
  state_->parsed.clear();
  return *state_;
}

Network& Network::add_input(const std::string& name, DataType type, const Dims& shape,
                            const std::vector<std::string>& axis_names) {
  state_->expect_new(name);
  if (axis_names.size() > shape.size() ||
      std::ranges::any_of(shape, [](int64_t extent) { return extent < -1; })) {
    fail(Status::invalid_argument,
         "input '{}' needs extents of -1 or more, with at most one name each; found {} and {} names", name,
         shape, axis_names.size());
  }
  std::vector<onnx::Dimension> dimensions;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    dimensions.push_back({shape[axis], shape[axis] < 0 && axis < axis_names.size() ? axis_names[axis] : ""});
  }
  State& state = edit();
  state.model.graph.inputs.push_back({name, type, std::move(dimensions)});
  state.tensors.insert(name);
  return *this;
}

Network& Network::add_weight(const std::string& name, const Tensor& values) {
  state_->expect_new(name);
  State& state = edit();
  state.model.graph.initializers.push_back({name, values.clone()});
  state.tensors.insert(name);
  return *this;
}

Network& Network::add_node(const Node& node) {
  for (const std::string& input : node.inputs) {
    if (!input.empty()) state_->expect_known(input);
  }
  for (const std::string& output : node.outputs) {
    if (!output.empty()) state_->expect_new(output);
  }
  if (state_->nodes.contains(node.name))
    fail(Status::invalid_argument, "the network already has a node '{}'", node.name);
  onnx::Node added{
      .name = node.name, .op_type = node.op_type, .inputs = node.inputs, .outputs = node.outputs};
  for (size_t number = state_->nodes.size(); added.name.empty() || state_->nodes.contains(added.name);
       ++number) {
    added.name = format("{}_{}", node.op_type, number);
  }
  for (const auto& [name, attribute] : node.attributes) added.attributes.emplace(name, to_onnx(attribute));
  State& state = edit();
  state.nodes.insert(added.name);
  state.tensors.insert(node.outputs.begin(), node.outputs.end());
  state.model.graph.nodes.push_back(std::move(added));
  return *this;
}

Network& Network::mark_output(const std::string& tensor_name) {
  state_->expect_known(tensor_name);
  std::vector<onnx::ValueInfo>& outputs = edit().model.graph.outputs;
  if (std::ranges::count(outputs, tensor_name, &onnx::ValueInfo::name) == 0) outputs.push_back({tensor_name});
  return *this;
}

Network& Network::unmark_output(const std::string& tensor_name) {
  if (std::erase_if(edit().model.graph.outputs,
                    [&](const auto& output) { return output.name == tensor_name; }) == 0) {
    api::fail_unknown_name(tensor_name, "an output of the network", output_names());
  }
  return *this;
}

void Network::save_onnx(const std::string& path) const {
  onnx::Model model = state_->model;
  // Other tools want every output declared.
  for (onnx::ValueInfo& output : model.graph.outputs) {
    if (output.type) continue;
    const auto& known = state_->parse({}).report.layer_outputs;
    const auto found = std::ranges::find(known, output.name, &OnnxLayerOutputTensorMetadata::tensor_name);
    if (found == known.end()) continue;
    output.type = found->data_type;
    if (const std::optional<Dims>& shape = found->shape) {
      std::vector<onnx::Dimension>& dimensions = output.shape.emplace();
      for (const int64_t extent : *shape) dimensions.push_back({extent});
    }
  }
  os::write_file(path, onnx::serialize_model(model));
}

Network Network::subgraph(const NamedTensors& inputs, const NamedTensors& weights,
                          const std::vector<std::string>& outputs) const {
  for (const NamedTensors* given : {&inputs, &weights}) {
    for (const auto& [name, tensor] : *given) state_->expect_known(name);
  }
  for (const std::string& name : outputs) state_->expect_known(name);
  onnx::Model model = state_->model;
  model.graph = api::extract_subgraph(model.graph, inputs, weights, outputs);
  return Network(std::move(model));
}

std::vector<NodeInfo> Network::nodes() const { return api::describe_nodes(state_->model.graph); }
std::vector<TensorInfo> Network::inputs() const { return describe(state_->model.graph.inputs); }
std::vector<TensorInfo> Network::outputs() const { return describe(state_->model.graph.outputs); }
std::vector<std::string> Network::input_names() const { return api::names_of(state_->model.graph.inputs); }
std::vector<std::string> Network::output_names() const { return api::names_of(state_->model.graph.outputs); }

std::vector<UnsupportedNode> Network::unsupported_nodes(std::optional<Backend> backend) const {
  return state_->parse(backend).report.unsupported_nodes;
}

std::optional<OnnxLayerOutputTensorMetadata> Network::layer_output(std::string_view layer_name,
                                                                   int output_index,
                                                                   std::optional<Backend> backend) const {
  const State::Parsed& parsed = state_->parse(backend);
  const auto found = parsed.positions.find({layer_name, output_index});
  if (found == parsed.positions.end()) return std::nullopt;
  return parsed.report.layer_outputs[found->second];
}

std::vector<OnnxLayerOutputTensorMetadata> Network::layer_outputs(std::optional<Backend> backend) const {
  return state_->parse(backend).report.layer_outputs;
}

}  // namespace tenon
