#include "c/handles.h"
#include "c/json.h"

using namespace tenon;
using namespace tenon::c;

namespace {

std::vector<std::string> strings_of(const char* const* strings, int32_t count) {
  std::vector<std::string> copies;
  for (const char* string : span_of(strings, count)) copies.emplace_back(text(string));
  return copies;
}

template <class T>
std::vector<T> numbers_of(const Tensor& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

Attribute attribute_from(const tenon_attribute& attribute) {
  const tenon_buffer& buffer = attribute.value.buffer;
  if (attribute.kind == TENON_ATTRIBUTE_STRING) {
    const std::span bytes = span_of(static_cast<const char*>(buffer.data), buffer.byte_size);
    return std::string(bytes.begin(), bytes.end());
  }
  Tensor tensor = tensor_from(attribute.value).clone();
  if (attribute.kind == TENON_ATTRIBUTE_TENSOR) return tensor;
  if (attribute.kind != TENON_ATTRIBUTE_NUMBERS)
    fail(Status::invalid_argument, "{} is not the number of a kind of attribute", attribute.kind);
  const bool is_float = is_floating(tensor.type());
  if (tensor.shape().empty())
    return is_float ? Attribute(to_doubles(tensor)[0]) : numbers_of<int64_t>(tensor)[0];
  return is_float ? Attribute(numbers_of<float>(tensor)) : numbers_of<int64_t>(tensor);
}

}  // namespace

tenon_status tenon_network_create(int32_t opset, tenon_network** network) {
  return create(network, [&] { return Network(opset); });
}

tenon_status tenon_network_from_onnx(const char* path, tenon_network** network) {
  return create(network, [&] { return Network::from_onnx(text(path)); });
}

tenon_status tenon_network_from_onnx_bytes(const void* bytes, int64_t size, tenon_network** network) {
  return create(
      network, [&] { return Network::from_onnx_bytes(span_of(static_cast<const std::byte*>(bytes), size)); });
}

tenon_status tenon_network_add_input(tenon_network* network, const tenon_tensor* input,
                                     const char* const* axis_names) {
  return guarded([&] {
    const TensorView view = view_from(given(input, "the input"));
    value(network).add_input(text(input->name), view.type, view.shape,
                             strings_of(axis_names, axis_names != nullptr ? input->rank : 0));
  });
}

tenon_status tenon_network_add_weight(tenon_network* network, const tenon_tensor* values) {
  return guarded([&] {
    const Tensor tensor = tensor_from(given(values, "the weight"));
    value(network).add_weight(text(values->name), tensor);
  });
}

tenon_status tenon_network_add_node(tenon_network* network, const tenon_node* node) {
  return guarded([&] {
    Node added{.op_type = text(given(node, "the node").op_type),
               .inputs = strings_of(node->inputs, node->input_count),
               .outputs = strings_of(node->outputs, node->output_count),
               .name = node->name != nullptr ? node->name : ""};
    for (const tenon_attribute& attribute : span_of(node->attributes, node->attribute_count))
      added.attributes[text(attribute.value.name)] = attribute_from(attribute);
    value(network).add_node(added);
  });
}

tenon_status tenon_network_mark_output(tenon_network* network, const char* tensor_name) {
  return guarded([&] { value(network).mark_output(text(tensor_name)); });
}

tenon_status tenon_network_unmark_output(tenon_network* network, const char* tensor_name) {
  return guarded([&] { value(network).unmark_output(text(tensor_name)); });
}

tenon_status tenon_network_save_onnx(const tenon_network* network, const char* path) {
  return guarded([&] { value(network).save_onnx(text(path)); });
}

tenon_status tenon_network_describe(const tenon_network* network, tenon_report** report) {
  return create(report, [&] { return Report{description_of(value(network))}; });
}

tenon_status tenon_network_unsupported_nodes(const tenon_network* network, const char* backend,
                                             tenon_report** nodes) {
  return create(nodes,
                [&] { return Report{json_text(value(network).unsupported_nodes(backend_named(backend)))}; });
}

tenon_status tenon_network_layer_output(const tenon_network* network, const char* layer_name,
                                        int32_t output_index, const char* backend, tenon_report** snapshot) {
  return answer(snapshot, [&] {
    const auto found = value(network).layer_output(text(layer_name), output_index, backend_named(backend));
    return found ? new tenon_report(report_of(*found)) : nullptr;
  });
}

tenon_status tenon_network_layer_outputs(const tenon_network* network, const char* backend,
                                         tenon_report** snapshots) {
  return create(snapshots,
                [&] { return Report{json_text(value(network).layer_outputs(backend_named(backend)))}; });
}
