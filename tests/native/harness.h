#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "ir/builder.h"
#include "native/deferred_device.h"
#include "native/engine.h"

namespace tenon::native {

using Tensors = std::vector<Tensor>;
using Floats = std::vector<float>;

/// Plays the API's part for one context.
class Runner final : public backend::Callbacks {
 public:
  Runner(Device& device, backend::Engine& engine);

  /// Sets the shapes and uploads the inputs. Buffers that are large enough keep their addresses.
  void bind(const Tensors& inputs);
  void enqueue();
  /// Waits, and reports faults.
  Tensors outputs();
  Tensors run(const Tensors& inputs);

  void* allocate_output(size_t io_index, const Dims& shape) override;
  Memory allocate_temporary(int64_t bytes) override;
  bool listens_to(const std::string& name) const override { return !ignored.contains(name); }
  void on_tensor(const std::string& name, DataType type, const Dims& shape,
                 const std::function<Tensor()>& read) override;
  void check_cancelled() override;

  std::unique_ptr<backend::Context> context;
  backend::Run options;
  backend::Resolution resolution;
  std::vector<void*> addresses;
  std::set<std::string> ignored;
  std::map<std::string, Tensors> heard;
  int64_t temporary_limit = std::numeric_limits<int64_t>::max();
  int64_t iterations_left = std::numeric_limits<int64_t>::max();
  int64_t temporary_bytes() const { return *temporary_bytes_; }

 private:
  void* reserve(size_t index, int64_t bytes);

  Device& device_;
  std::vector<backend::IoTensor> io_;
  Tensors inputs_;
  std::vector<std::pair<Memory, int64_t>> buffers_;  ///< Per I/O tensor, and then the arena.
  std::shared_ptr<int64_t> temporary_bytes_ = std::make_shared<int64_t>();
};

/// Builds a graph by hand, and runs it as it is on a DeferredDevice.
class GraphTest : public testing::Test {
 protected:
  /// Takes the graph.
  Runner& start(BuildOptions options = {});
  ir::Value* input(const std::string& name, ir::Shape shape, DataType type = DataType::float32);
  ir::Value* weight(const std::string& name, const Tensor& value);
  /// The kinds of the layers, with spaces between.
  std::string kinds() const;

  std::shared_ptr<DeferredDevice> device = std::make_shared<DeferredDevice>();
  PreparedModel model;
  ir::Builder b{model.imported.graph};
  std::unique_ptr<Engine> engine;
  std::unique_ptr<Runner> runner;
};

using Body = std::function<ir::Values(ir::Builder&, const ir::Values&)>;
/// A branch or loop body whose inputs have the types and shapes of `like`.
std::shared_ptr<ir::Graph> subgraph(ir::Builder& outer, const std::vector<ir::Value>& like, const Body& body);

/// first, first + 1 and so on.
Tensor counting(const Dims& shape, float first = 0);
Floats floats(const Tensor& tensor);
Dims integers(const Tensor& tensor);
Tensor flag(bool value);
/// Within `tolerance` of the largest expected magnitude; integers are exact.
void expect_close(const Tensor& found, const Tensor& expected, double tolerance = 2e-4);
/// The call must throw this status, with all of `words` in the message.
void expect_error(Status status, const std::vector<std::string>& words, const std::function<void()>& call);

}  // namespace tenon::native
