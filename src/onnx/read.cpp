#include "onnx/read.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/format.h"
#include "onnx/limits.h"
#include "onnx/tensor_reader.h"
#include "onnx/value_info_reader.h"

namespace tenon::onnx {
namespace {

std::string plain_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

void add_opset(ByteSpan message, Opsets& opsets) {
  std::string domain;
  int64_t version = 0;
  for (Fields field(message); field.next();) {
    if (field.tag() == proto::opset::domain) domain = plain_domain(field.text());
    if (field.tag() == proto::opset::version) version = field.integer();
  }
  opsets[domain] = std::max(opsets[domain], version);
}

/// The value of an attribute that states only its kind, since protobuf may leave zeros out.
Attribute empty_attribute(int64_t kind) {
  switch (kind) {
    case proto::kind::real: return 0.0F;
    case proto::kind::integer: return int64_t{0};
    case proto::kind::text: return std::string();
    case proto::kind::reals: return std::vector<float>();
    case proto::kind::integers: return std::vector<int64_t>();
    case proto::kind::texts: return std::vector<std::string>();
    default: return {};
  }
}

Attribute attribute_of(const ParsedTensor& tensor) {
  return tensor.other_type.empty() ? Attribute(tensor.initializer.value) : Attribute();
}

template <class T>
std::vector<T>& list_in(Attribute& attribute) {
  if (!std::holds_alternative<std::vector<T>>(attribute)) attribute = std::vector<T>();
  return std::get<std::vector<T>>(attribute);
}

class ModelReader {
 public:
  explicit ModelReader(TensorReader tensors) : tensors_(std::move(tensors)) {}

  /// Empty if the message has no graph.
  std::optional<Model> model(ByteSpan message) {
    Model model{.ir_version = 0};
    std::optional<ByteSpan> main_graph;
    for (Fields field(message); field.next();) {
      switch (field.tag()) {
        case proto::model::ir_version: model.ir_version = field.integer(); break;
        case proto::model::producer_name: model.producer_name = field.text(); break;
        case proto::model::producer_version: model.producer_version = field.text(); break;
        case proto::model::graph: main_graph = field.bytes(); break;
        case proto::model::opset: add_opset(field.bytes(), model.opsets); break;
        case proto::model::metadata: model.metadata.insert(field.key_and_value()); break;
        case proto::model::function: model.functions.push_back(function(field.bytes())); break;
        default: break;
      }
    }
    if (!main_graph) return std::nullopt;
    model.graph = graph(*main_graph, 0);
    std::unordered_set<std::string_view> weights;
    for (const Initializer& initializer : model.graph.initializers) weights.insert(initializer.name);
    std::erase_if(model.graph.inputs, [&](const ValueInfo& input) { return weights.contains(input.name); });
    make_node_names_unique();
    return model;
  }

 private:
  Function function(ByteSpan message) {
    Function function;
    for (Fields field(message); field.next();) {
      switch (field.tag()) {
        case proto::function::name: function.name = field.text(); break;
        case proto::function::domain: function.domain = plain_domain(field.text()); break;
        case proto::function::overload: function.overload = field.text(); break;
        case proto::function::input: function.inputs.push_back(field.text()); break;
        case proto::function::output: function.outputs.push_back(field.text()); break;
        case proto::function::node: function.nodes.push_back(node(field.bytes(), 0)); break;
        case proto::function::opset: add_opset(field.bytes(), function.opsets); break;
        case proto::function::default_value: function.defaults.insert(attribute(field.bytes(), 0)); break;
        default: break;
      }
    }
    node_lists_.emplace_back(function.nodes);
    return function;
  }

  Graph graph(ByteSpan message, int depth) {
    if (depth > kMaxNesting)
      fail(Status::not_supported, "subgraphs nest deeper than the limit of {}", kMaxNesting);
    Graph graph;
    const auto add = [&](ParsedTensor tensor) {
      if (tensor.other_type.empty()) return graph.initializers.push_back(std::move(tensor.initializer));
      graph.unreadable_initializers.push_back(
          {.name = tensor.initializer.name, .other_type = tensor.other_type});
    };
    for (Fields field(message); field.next();) {
      switch (field.tag()) {
        case proto::graph::name: graph.name = field.text(); break;
        case proto::graph::node: graph.nodes.push_back(node(field.bytes(), depth)); break;
        case proto::graph::initializer: add(tensors_.dense(field.bytes())); break;
        case proto::graph::sparse_initializer: add(tensors_.sparse(field.bytes())); break;
        case proto::graph::input: graph.inputs.push_back(parse_value_info(field.bytes())); break;
        case proto::graph::output: graph.outputs.push_back(parse_value_info(field.bytes())); break;
        case proto::graph::value_info: graph.value_info.push_back(parse_value_info(field.bytes())); break;
        default: break;
      }
    }
    node_lists_.emplace_back(graph.nodes);
    return graph;
  }

  Node node(ByteSpan message, int depth) {
    if (++node_count_ > kMaxNodes)
      fail(Status::not_supported, "the model has over {} nodes, the limit", kMaxNodes);
    Node node;
    for (Fields field(message); field.next();) {
      switch (field.tag()) {
        case proto::node::name: node.name = field.text(); break;
        case proto::node::op_type: node.op_type = field.text(); break;
        case proto::node::domain: node.domain = plain_domain(field.text()); break;
        case proto::node::overload: node.overload = field.text(); break;
        case proto::node::input: node.inputs.push_back(field.text()); break;
        case proto::node::output: node.outputs.push_back(field.text()); break;
        case proto::node::attribute: node.attributes.insert(attribute(field.bytes(), depth)); break;
        default: break;
      }
    }
    return node;
  }

  std::pair<std::string, Attribute> attribute(ByteSpan message, int depth) {
    std::string name;
    std::string reference;
    int64_t kind = 0;
    Attribute value;
    for (Fields field(message); field.next();) {
      switch (field.tag()) {
        case proto::attribute::name: name = field.text(); break;
        case proto::attribute::reference: reference = field.text(); break;
        case proto::attribute::kind: kind = field.integer(); break;
        case proto::attribute::real: value = field.real(); break;
        case proto::attribute::integer: value = field.integer(); break;
        case proto::attribute::text: value = field.text(); break;
        case proto::attribute::reals: field.append_to(list_in<float>(value)); break;
        case proto::attribute::integers: field.append_to(list_in<int64_t>(value)); break;
        case proto::attribute::texts: list_in<std::string>(value).push_back(field.text()); break;
        case proto::attribute::tensor: value = attribute_of(tensors_.dense(field.bytes())); break;
        case proto::attribute::sparse_tensor: value = attribute_of(tensors_.sparse(field.bytes())); break;
        case proto::attribute::graph:
          subgraphs_.push_back(std::make_shared<Graph>(graph(field.bytes(), depth + 1)));
          value = subgraphs_.back();
          break;
        default: break;
      }
    }
    if (!reference.empty()) return {name, AttributeReference{reference}};
    return {name, std::holds_alternative<std::monostate>(value) ? empty_attribute(kind) : std::move(value)};
  }

  /// The first holder of a name keeps it, and the main graph comes first.
  void make_node_names_unique() {
    std::ranges::reverse(node_lists_);
    std::unordered_set<std::string> taken = {""};
    std::vector<Node*> renamed;
    for (const std::span<Node> nodes : node_lists_) {
      for (Node& node : nodes) {
        if (!taken.insert(node.name).second) renamed.push_back(&node);
      }
    }
    std::unordered_map<std::string, int> next_number;
    for (Node* node : renamed) {
      const std::string stem = node->name.empty() ? node->op_type : node->name;
      do {
        node->name = format("{}_{}", stem, next_number[stem]++);
      } while (!taken.insert(node->name).second);
    }
  }

  TensorReader tensors_;
  std::vector<std::span<Node>> node_lists_;
  std::vector<std::shared_ptr<const Graph>> subgraphs_;  ///< Keeps `node_lists_` valid if a field repeats.
  int64_t node_count_ = 0;
};

Model parse(const Bytes& bytes, ExternalData external, const std::string& what) {
  if (bytes.data.empty()) fail(Status::invalid_argument, "{} is empty, so it is not an ONNX model", what);
  reject_lfs_pointer(bytes.data, what);
  // Every exporter writes ir_version first.
  const bool starts_as_model = bytes.data[0] == std::byte{proto::model::ir_version << 3};
  try {
    std::optional<Model> model = ModelReader({bytes.owner, std::move(external)}).model(bytes.data);
    if (model && !model->opsets.empty()) return std::move(*model);
  } catch (const protozero::end_of_buffer_exception&) {  // NOLINT(bugprone-empty-catch): diagnosed below.
  } catch (const protozero::exception&) {
    if (starts_as_model) fail(Status::invalid_argument, "{} is damaged, or is not an ONNX model", what);
  }
  if (starts_as_model) {
    fail(Status::invalid_argument,
         "{} is truncated: the model is incomplete after {} bytes; copy or export it again", what,
         bytes.data.size());
  }
  fail(Status::invalid_argument, "{} is not an ONNX model; export the model to ONNX first", what);
}

}  // namespace

Model read_model(const std::string& path) {
  const Bytes file = map_file(path);
  return parse(file, ExternalData::beside_file(path), format("'{}'", path));
}

Model parse_model(const Bytes& proto, const std::string& folder) {
  return parse(proto, ExternalData::in_folder(folder), "the buffer");
}

Model parse_split_model(const Bytes& proto, const Bytes& blob) {
  return parse(proto, ExternalData::in_blob(blob), "the engine's model");
}

Initializer read_tensor(const std::string& path) {
  const Bytes file = map_file(path);
  reject_lfs_pointer(file.data, format("'{}'", path));
  try {
    const ParsedTensor tensor = TensorReader(file.owner, ExternalData::beside_file(path)).dense(file.data);
    if (tensor.other_type.empty()) return {tensor.initializer.name, tensor.initializer.value.clone()};
    fail(Status::not_supported, "it holds {}, not a numeric or boolean tensor", tensor.other_type);
  } catch (const protozero::exception&) {
    fail(Status::invalid_argument, "'{}' is truncated, or is not an ONNX tensor", path);
  } catch (const Error& error) {
    fail(error.status(), "'{}': {}", path, error.what());
  }
}

}  // namespace tenon::onnx
