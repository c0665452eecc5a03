#include "native/harness.h"

#include <cmath>
#include <numeric>

#include "base/format.h"
#include "ir/number.h"

namespace tenon::native {

Runner::Runner(Device& device, backend::Engine& engine)
    : context(engine.create_context()), device_(device), io_(engine.io_tensors()), buffers_(io_.size() + 1) {
  addresses.resize(io_.size());
}

void* Runner::reserve(size_t index, int64_t bytes) {
  auto& [memory, size] = buffers_[index];
  if (bytes > size) memory = device_.allocate(size = bytes);
  return memory.get();
}

void Runner::bind(const Tensors& inputs) {
  device_.synchronize(nullptr);
  inputs_ = inputs;
  std::vector<backend::InputShape> shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    shapes.push_back({inputs[i].shape(), io_[i].is_shape_input ? integers(inputs[i]) : Dims()});
    addresses[i] = io_[i].is_shape_input ? inputs_[i].data() : reserve(i, inputs[i].byte_size());
    if (!io_[i].is_shape_input && inputs[i].size() > 0)
      device_.copy(addresses[i], inputs[i].data(), inputs[i].byte_size(), nullptr);
  }
  resolution = context->set_shapes(0, shapes);
  for (size_t i = inputs.size(); i < io_.size(); ++i) {
    const Dims& shape = resolution.output_shapes[i - inputs.size()];
    addresses[i] = std::ranges::count(shape, -1) > 0 ? nullptr : allocate_output(i, shape);
  }
  options.memory = reserve(io_.size(), resolution.memory_bytes);
}

void Runner::enqueue() {
  options.addresses = addresses;
  options.callbacks = this;
  options.is_capturing = device_.is_capturing(nullptr);
  context->enqueue(options);
}

Tensors Runner::outputs() {
  Tensors outputs;
  for (size_t i = inputs_.size(); i < io_.size(); ++i) {
    Tensor& output = outputs.emplace_back(io_[i].type, resolution.output_shapes[i - inputs_.size()]);
    if (output.size() > 0) device_.copy(output.data(), addresses[i], output.byte_size(), nullptr);
  }
  device_.synchronize(nullptr);
  context->check_faults();
  return outputs;
}

Tensors Runner::run(const Tensors& inputs) {
  bind(inputs);
  enqueue();
  return outputs();
}

void* Runner::allocate_output(size_t io_index, const Dims& shape) {
  resolution.output_shapes[io_index - inputs_.size()] = shape;
  return addresses[io_index] = reserve(io_index, byte_size(io_[io_index].type, element_count(shape)));
}

Memory Runner::allocate_temporary(int64_t bytes) {
  if (bytes > temporary_limit - *temporary_bytes_) fail(Status::out_of_memory, "past the limit");
  *temporary_bytes_ += bytes;
  const Memory memory = device_.allocate(bytes);
  return {memory.get(), [memory, bytes, total = temporary_bytes_](void*) { *total -= bytes; }};
}

void Runner::on_tensor(const std::string& name, DataType type, const Dims& shape,
                       const std::function<Tensor()>& read) {
  const Tensor& tensor = heard[name].emplace_back(read());
  EXPECT_EQ(tensor.type(), type);
  EXPECT_EQ(tensor.shape(), shape);
}

void Runner::check_cancelled() {
  if (iterations_left-- <= 0) fail(Status::runtime_error, "cancelled");
}

Runner& GraphTest::start(BuildOptions options) {
  ir::verify(model.imported.graph);
  if (options.profiles.empty()) options.profiles.emplace_back();
  KernelCache cache;
  engine = std::make_unique<Engine>(device, std::move(model), options, cache);
  runner = std::make_unique<Runner>(*device, *engine);
  return *runner;
}

ir::Value* GraphTest::input(const std::string& name, ir::Shape shape, DataType type) {
  return b.input(name, type, std::move(shape));
}

ir::Value* GraphTest::weight(const std::string& name, const Tensor& value) {
  model.refittable[name] = value;
  model.imported.refittable_weights.push_back(name);
  return b.constant(value, name, true);
}

std::string GraphTest::kinds() const {
  std::vector<std::string> kinds;
  for (const LayerInfo& layer : engine->layers()) kinds.push_back(layer.kind);
  return join(kinds, " ");
}

std::shared_ptr<ir::Graph> subgraph(ir::Builder& outer, const std::vector<ir::Value>& like,
                                    const Body& body) {
  auto graph = std::make_shared<ir::Graph>();
  graph->symbols = outer.graph().symbols;
  graph->is_subgraph = true;
  ir::Builder inner(*graph);
  ir::Values arguments;
  for (const ir::Value& value : like) arguments.push_back(inner.input("", value.type, value.shape));
  for (ir::Value* result : body(inner, arguments)) inner.output("", result);
  return graph;
}

Tensor counting(const Dims& shape, float first) {
  Floats values(element_count(shape));
  std::iota(values.begin(), values.end(), first);
  return Tensor::of(shape, values);
}

Floats floats(const Tensor& tensor) { return {tensor.values<float>().begin(), tensor.values<float>().end()}; }

Dims integers(const Tensor& tensor) {
  Dims values(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) values[i] = ir::load(tensor, i).integer;
  return values;
}

Tensor flag(bool value) {
  return Tensor::copy_of(DataType::boolean, {}, std::as_bytes(std::span(&value, 1)));
}

void expect_close(const Tensor& found, const Tensor& expected, double tolerance) {
  ASSERT_EQ(found.type(), expected.type());
  ASSERT_EQ(found.shape(), expected.shape());
  if (!is_floating(found.type())) {
    EXPECT_EQ(integers(found), integers(expected));
    return;
  }
  double largest = 0;
  for (int64_t i = 0; i < found.size(); ++i)
    largest = std::max(largest, std::abs(ir::load(expected, i).real));
  for (int64_t i = 0; i < found.size(); ++i) {
    ASSERT_NEAR(ir::load(found, i).real, ir::load(expected, i).real, tolerance * largest) << "element " << i;
  }
}

void expect_error(Status status, const std::vector<std::string>& words, const std::function<void()>& call) {
  try {
    call();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const Error& error) {
    const std::string message = error.what();
    EXPECT_EQ(error.status(), status) << message;
    for (const std::string& word : words) EXPECT_NE(message.find(word), std::string::npos) << message;
  }
}

}  // namespace tenon::native
