#include <nanobind/stl/pair.h>

#include "common.h"
#include "tenon/custom_operator.h"

namespace tenon::python {
namespace {

using Names = std::vector<std::string>;
using BackendName = std::optional<std::string>;
using Attributes = CustomOperator::Attributes;

/// Arrays are tensors. Numbers keep Python's kind, so an attribute that is a float needs a float.
Attribute attribute_from(nb::handle value, const std::string& name) {
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  if (nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value)) {
    if (Dims integers; nb::try_cast(value, integers, false)) return integers;
    if (std::vector<float> floats; nb::try_cast(value, floats)) return floats;
    throw Error(Status::invalid_argument, "the attribute '" + name + "' is a list, but not of numbers");
  }
  if (nb::isinstance<nb::int_>(value)) return nb::cast<int64_t>(value);
  if (nb::isinstance<nb::float_>(value)) return nb::cast<double>(value);
  return tensor_from(value, name).clone();
}

nb::dict dict_of(const Attributes& attributes) {
  nb::dict dict;
  for (const auto& [name, attribute] : attributes) {
    dict[name.c_str()] = std::visit(
        []<class T>(const T& value) -> nb::object {
          if constexpr (std::is_same_v<T, Tensor>) {
            return array_of(value.clone());
          } else {
            return nb::cast(value);
          }
        },
        attribute);
  }
  return dict;
}

using Described = std::vector<std::pair<DataType, Dims>>;
using Keywords = nb::typed<nb::dict, nb::str, Anything>;
using Infer = std::function<std::vector<std::pair<Anything, Dims>>(Described, Keywords)>;
using Compute = std::function<std::vector<Anything>(std::vector<Array>, Keywords)>;

void register_functions(const std::string& op_type, const Infer& infer, const Compute& compute,
                        const std::string& domain) {
  CustomOperator definition{.domain = domain, .op_type = op_type};
  definition.infer = [infer](std::span<const TensorType> inputs, const Attributes& attributes) {
    const nb::gil_scoped_acquire gil;
    Described described;
    for (const TensorType& input : inputs) described.emplace_back(input.type, input.shape);
    std::vector<TensorType> outputs;
    for (const auto& [type, shape] : infer(described, dict_of(attributes)))
      outputs.push_back({data_type_from(type), shape});
    return outputs;
  };
  definition.compute = [compute, op_type](std::span<const Tensor> inputs, const Attributes& attributes) {
    const nb::gil_scoped_acquire gil;
    std::vector<Array> arrays;
    // Python may keep them, or write to them.
    for (const Tensor& input : inputs) arrays.push_back(array_of(input.clone()));
    std::vector<Tensor> outputs;
    for (const Anything& output : compute(arrays, dict_of(attributes)))
      outputs.push_back(tensor_from(output, "an output of " + op_type).clone());
    return outputs;
  };
  without_gil([&] { register_operator(definition); });
}

void add_node(Network& network, const std::string& op_type, const Names& inputs, const Names& outputs,
              const std::string& name, const nb::kwargs& attributes) {
  Node node{op_type, inputs, outputs, {}, name};
  for (const auto& [key, value] : attributes) {
    const auto attribute = nb::cast<std::string>(key);
    node.attributes[attribute] = attribute_from(value, attribute);
  }
  network.add_node(node);
}

}  // namespace

// A network has no lock: edits keep the GIL, and long calls work on a copy.
void bind_network(nb::module_& module) {
  const auto backend = "backend"_a = nb::none();
  nb::class_<Network>(module, "Network", "An ONNX model that can be inspected, edited and built.")
      .def(nb::init<int>(), "opset"_a = 21)
      .def_static(
          "from_onnx", [](const Path& path) { return Network::from_onnx(path); }, "path"_a, WithoutGil())
      .def_static(
          "from_onnx_bytes",
          [](const nb::bytes& bytes) {
            const std::span content(static_cast<const std::byte*>(bytes.data()), bytes.size());
            return without_gil([&] { return Network::from_onnx_bytes(content); });
          },
          "content"_a)
      .def(
          "add_input",
          [](Network& self, const std::string& name, const Anything& type, const Dims& shape,
             const Names& axis_names) { self.add_input(name, data_type_from(type), shape, axis_names); },
          "name"_a, "data_type"_a, "shape"_a, "axis_names"_a = nb::tuple(), "An extent of -1 is dynamic.")
      .def(
          "add_weight",
          [](Network& self, const std::string& name, const Anything& values) {
            self.add_weight(name, tensor_from(values, name));
          },
          "name"_a, "values"_a)
      .def("add_node", add_node, "op_type"_a, "inputs"_a, "outputs"_a, "name"_a = "", "attributes"_a)
      .def(
          "mark_output", [](Network& self, const std::string& name) { self.mark_output(name); }, "name"_a)
      .def(
          "unmark_output", [](Network& self, const std::string& name) { self.unmark_output(name); }, "name"_a)
      .def(
          "save_onnx", [](const Network& self, const Path& path) { self.save_onnx(path); }, "path"_a)
      .def_prop_ro("nodes", &Network::nodes)
      .def_prop_ro("inputs", &Network::inputs)
      .def_prop_ro("outputs", &Network::outputs)
      .def(
          "unsupported_nodes",
          [](const Network& self, const BackendName& name) {
            return without_gil([&, copy = self] { return copy.unsupported_nodes(named<Backend>(name)); });
          },
          backend)
      .def(
          "layer_output",
          [](const Network& self, std::string_view layer, int index, const BackendName& name) {
            return without_gil(
                [&, copy = self] { return copy.layer_output(layer, index, named<Backend>(name)); });
          },
          "layer_name"_a, "output_index"_a = 0, backend)
      .def(
          "layer_outputs",
          [](const Network& self, const BackendName& name) {
            return without_gil([&, copy = self] { return copy.layer_outputs(named<Backend>(name)); });
          },
          backend)
      .def("__repr__", [](const Network& self) {
        return nb::str("Network({} -> {})").format(self.input_names(), self.output_names());
      });

  module.def("register_operator", register_functions, "op_type"_a, "infer"_a, "compute"_a, "domain"_a = "",
             "Adds an ONNX operator that runs on the host. `infer` maps (type, shape) pairs to those of the "
             "outputs.");
}

}  // namespace tenon::python
