#include "onnx/write.h"

#include <protozero/pbf_writer.hpp>

#include "base/format.h"
#include "onnx/proto.h"

namespace tenon::onnx {
namespace {

using protozero::pbf_writer;

/// Smaller tensors stay in a split model's proto.
constexpr int64_t kSmallestBlobEntry = 256;
constexpr int64_t kLargestMessage = std::numeric_limits<int32_t>::max();

void add_entry(pbf_writer& parent, uint32_t tag, const std::string& key, const std::string& value) {
  pbf_writer out(parent, tag);
  out.add_string(proto::entry::key, key);
  out.add_string(proto::entry::value, value);
}

void add_strings(pbf_writer& out, uint32_t tag, const std::vector<std::string>& strings) {
  for (const std::string& text : strings) out.add_string(tag, text);
}

void add_opsets(pbf_writer& parent, uint32_t tag, const Opsets& opsets) {
  for (const auto& [domain, version] : opsets) {
    pbf_writer out(parent, tag);
    out.add_string(proto::opset::domain, domain);
    out.add_int64(proto::opset::version, version);
  }
}

/// Built apart from its parent, because a nested writer drops an empty message, which is a scalar's shape.
std::string shape_message(const std::vector<Dimension>& shape) {
  std::string message;
  for (const Dimension& dimension : shape) {
    std::string field;
    if (dimension.extent >= 0) {
      pbf_writer{field}.add_int64(proto::dimension::extent, dimension.extent);
    } else if (!dimension.name.empty()) {
      pbf_writer{field}.add_string(proto::dimension::name, dimension.name);
    }
    pbf_writer{message}.add_message(proto::shape::dimension, field);
  }
  return message;
}

void add_value_infos(pbf_writer& parent, uint32_t tag, const std::vector<ValueInfo>& infos) {
  for (const ValueInfo& info : infos) {
    pbf_writer out(parent, tag);
    out.add_string(proto::value_info::name, info.name);
    pbf_writer type(out, proto::value_info::type);
    pbf_writer tensor(type, proto::type::tensor);
    if (info.type) tensor.add_int32(proto::tensor_type::element, onnx_number(*info.type));
    if (info.shape) tensor.add_message(proto::tensor_type::shape, shape_message(*info.shape));
  }
}

class ModelWriter {
 public:
  /// With `split`, larger tensors go to its blob.
  explicit ModelWriter(SplitModel* split = nullptr) : split_(split) {}

  std::string model(const Model& model, const std::set<std::string>& stripped) {
    std::string message;
    pbf_writer out(message);
    out.add_int64(proto::model::ir_version, model.ir_version);
    out.add_string(proto::model::producer_name, model.producer_name);
    out.add_string(proto::model::producer_version, model.producer_version);
    graph({out, proto::model::graph}, model.graph, stripped);
    add_opsets(out, proto::model::opset, model.opsets);
    for (const auto& [key, value] : model.metadata) add_entry(out, proto::model::metadata, key, value);
    for (const Function& each : model.functions) function({out, proto::model::function}, each);
    return message;
  }

  void tensor(pbf_writer out, const std::string& name, const Tensor& value, bool is_stripped = false) {
    for (const int64_t extent : value.shape()) out.add_int64(proto::tensor::dims, extent);
    out.add_int32(proto::tensor::type, onnx_number(value.type()));
    out.add_string(proto::tensor::name, name);
    if (split_ == nullptr || (!is_stripped && value.byte_size() < kSmallestBlobEntry)) {
      if (is_stripped) fail(Status::invalid_state, "weight '{}' was stripped, so it cannot be written", name);
      inline_bytes_ += value.byte_size();
      if (inline_bytes_ > kLargestMessage) {
        fail(Status::not_supported, "tensor '{}' takes the file past the 2 GiB that ONNX's format holds",
             name);
      }
      return out.add_bytes(proto::tensor::raw, static_cast<const char*>(value.data()), value.byte_size());
    }
    out.add_bool(proto::tensor::is_external, true);
    add_entry(out, proto::tensor::external, "location",
              is_stripped ? proto::kStrippedLocation : proto::kBlobLocation);
    if (is_stripped) return;
    const int64_t offset = (split_->blob_size + SplitModel::kAlignment - 1) & -SplitModel::kAlignment;
    add_entry(out, proto::tensor::external, "offset", std::to_string(offset));
    split_->entries.push_back({offset, value});
    split_->blob_size = offset + value.byte_size();
  }

 private:
  void function(pbf_writer out, const Function& function) {
    out.add_string(proto::function::name, function.name);
    out.add_string(proto::function::domain, function.domain);
    out.add_string(proto::function::overload, function.overload);
    add_strings(out, proto::function::input, function.inputs);
    add_strings(out, proto::function::output, function.outputs);
    for (const Node& each : function.nodes) node({out, proto::function::node}, each);
    for (const auto& [name, value] : function.defaults)
      attribute({out, proto::function::default_value}, name, value);
    add_opsets(out, proto::function::opset, function.opsets);
  }

  void graph(pbf_writer out, const Graph& graph, const std::set<std::string>& stripped) {
    for (const Node& each : graph.nodes) node({out, proto::graph::node}, each);
    out.add_string(proto::graph::name, graph.name);
    for (const auto& [name, value, is_stripped] : graph.initializers) {
      tensor({out, proto::graph::initializer}, name, value, is_stripped || stripped.contains(name));
    }
    add_value_infos(out, proto::graph::input, graph.inputs);
    add_value_infos(out, proto::graph::output, graph.outputs);
    add_value_infos(out, proto::graph::value_info, graph.value_info);
  }

  void node(pbf_writer out, const Node& node) {
    add_strings(out, proto::node::input, node.inputs);
    add_strings(out, proto::node::output, node.outputs);
    out.add_string(proto::node::name, node.name);
    out.add_string(proto::node::op_type, node.op_type);
    if (!node.domain.empty()) out.add_string(proto::node::domain, node.domain);
    if (!node.overload.empty()) out.add_string(proto::node::overload, node.overload);
    for (const auto& [name, value] : node.attributes) attribute({out, proto::node::attribute}, name, value);
  }

  void attribute(pbf_writer out, const std::string& name, const Attribute& value) {
    out.add_string(proto::attribute::name, name);
    int kind = 0;
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      kind = proto::kind::integer;
      out.add_int64(proto::attribute::integer, *integer);
    } else if (const auto* real = std::get_if<float>(&value)) {
      kind = proto::kind::real;
      out.add_float(proto::attribute::real, *real);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      kind = proto::kind::text;
      out.add_string(proto::attribute::text, *text);
    } else if (const auto* constant = std::get_if<Tensor>(&value)) {
      kind = proto::kind::tensor;
      tensor({out, proto::attribute::tensor}, "", *constant);
    } else if (const auto* integers = std::get_if<std::vector<int64_t>>(&value)) {
      kind = proto::kind::integers;
      out.add_packed_int64(proto::attribute::integers, integers->begin(), integers->end());
    } else if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
      kind = proto::kind::reals;
      out.add_packed_float(proto::attribute::reals, reals->begin(), reals->end());
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
      kind = proto::kind::texts;
      add_strings(out, proto::attribute::texts, *texts);
    } else if (const auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&value)) {
      kind = proto::kind::graph;
      graph({out, proto::attribute::graph}, **subgraph, {});
    } else if (const auto* reference = std::get_if<AttributeReference>(&value)) {
      out.add_string(proto::attribute::reference, reference->name);
    }
    out.add_int32(proto::attribute::kind, kind);
  }

  SplitModel* split_;
  int64_t inline_bytes_ = 0;
};

}  // namespace

std::string serialize_model(const Model& model) { return ModelWriter().model(model, {}); }

std::string serialize_tensor(const std::string& name, const Tensor& value) {
  std::string message;
  ModelWriter().tensor(pbf_writer(message), name, value);
  return message;
}

SplitModel split_model(const Model& model, const std::set<std::string>& stripped) {
  SplitModel split;
  split.proto = ModelWriter(&split).model(model, stripped);
  return split;
}

}  // namespace tenon::onnx
