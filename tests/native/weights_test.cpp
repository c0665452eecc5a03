#include "base/format.h"
#include "cpu/device.h"
#include "native/harness.h"

namespace tenon::native {
namespace {

using ir::ScalarOp;
using ir::Value;

class WeightsTest : public GraphTest {
 protected:
  void refit(const std::map<std::string, Tensor>& tensors) {
    std::vector<backend::NamedWeight> weights;
    weights.reserve(tensors.size());
    for (const auto& [name, tensor] : tensors) weights.push_back({name, view_of(tensor)});
    device->counts = {};
    engine->refit(weights, 0);
  }

  void refit_from_device(const std::string& name, const Tensor& values) {
    const Memory memory = device->allocate(values.byte_size());
    device->copy(memory.get(), values.data(), values.byte_size(), nullptr);
    const backend::NamedWeight named{name,
                                     {values.type(), values.shape(), {memory.get(), values.byte_size()}}};
    device->counts = {};
    engine->refit({&named, 1}, 0);
  }

  /// y = x [q * scale | k] + bias.
  Runner& start_merged() {
    Value* scaled =
        b.apply(ScalarOp::mul, {weight("q", counting({2, 1}, 1)), weight("scale", counting({1}, 2))});
    Value* merged = b.concat({scaled, weight("k", counting({2, 1}, 3))}, 1);
    b.output("y",
             b.apply(ScalarOp::add, {b.matmul(input("x", {1, 2}), merged), weight("bias", counting({2}))}));
    weight("unused", counting({1}));
    return start();
  }

  Floats answer() { return floats(runner->run({Tensor::of({1, 2}, Floats{1, 10})})[0]); }
};

TEST_F(WeightsTest, ConstantWorkRunsAtLoad) {
  start_merged();
  EXPECT_EQ(kinds(), "matmul pointwise");
  EXPECT_EQ(answer(), (Floats{42, 44}));
}

TEST_F(WeightsTest, ARefitReplaysOnlyWhatIsDownstream) {
  start_merged();
  answer();
  refit({{"bias", counting({2}, 100)}, {"unused", counting({1}, 5)}});
  EXPECT_EQ(device->counts.launches, 0);
  EXPECT_EQ(answer(), (Floats{142, 144}));
  refit({{"k", counting({2, 1}, 5)}});
  EXPECT_EQ(answer(), (Floats{142, 166}));
  refit({{"scale", counting({1}, 3)}});
  EXPECT_EQ(answer(), (Floats{163, 166}));
  EXPECT_EQ(floats(engine->read_weight("unused")), Floats{5});
}

TEST_F(WeightsTest, ARefitFromDeviceMemoryKeepsItsOwnCopy) {
  start_merged();
  const Tensor before = engine->read_weight("q");
  refit_from_device("q", counting({2, 1}, 7));
  refit_from_device("k", counting({2, 1}, 50));
  const int first_allocations = device->counts.allocations;
  refit_from_device("k", counting({2, 1}, 3));
  EXPECT_EQ(device->counts.allocations, first_allocations - 1);
  refit({{"scale", counting({1}, 1)}});
  EXPECT_EQ(answer(), (Floats{87, 44}));
  EXPECT_EQ(floats(engine->read_weight("q")), (Floats{7, 8}));
  EXPECT_EQ(floats(before), (Floats{1, 2}));
}

TEST_F(WeightsTest, ARefusedRefitChangesNothing) {
  start_merged();
  expect_error(Status::not_found, {"other"}, [&] {
    refit({{"k", counting({2, 1})}, {"other", counting({1})}});
  });
  expect_error(Status::buffer_too_small, {"'q'"}, [&] {
    refit({{"k", counting({2, 1})}, {"q", counting({1})}});
  });
  EXPECT_EQ(answer(), (Floats{42, 44}));
}

TEST_F(WeightsTest, AFaultInARefitIsRolledBack) {
  b.set_origin("accumulate");
  Value* sums = b.scatter(weight("base", counting({2})), weight("updates", counting({1}, 10)),
                          {weight("places", Tensor::of({1}, Dims{1}))}, {{-1}, ir::Reduction::sum});
  b.output("y", b.apply(ScalarOp::add, {input("x", {1, 2}), sums}));
  start();
  refit({{"updates", counting({1}, 20)}});
  EXPECT_EQ(answer(), (Floats{1, 31}));
  expect_error(Status::runtime_error, {"accumulate"}, [&] {
    refit({{"base", counting({2}, 5)}, {"places", Tensor::of({1}, Dims{2})}});
  });
  EXPECT_EQ(answer(), (Floats{1, 31}));
  EXPECT_EQ(floats(engine->read_weight("base")), (Floats{0, 1}));

  refit_from_device("places", Tensor::of({1}, Dims{0}));
  expect_error(Status::runtime_error, {"accumulate"},
               [&] { refit_from_device("places", Tensor::of({1}, Dims{2})); });
  EXPECT_EQ(answer(), (Floats{21, 11}));
  EXPECT_EQ(integers(engine->read_weight("places")), Dims{0});
}

TEST_F(WeightsTest, LoadingTakesTwoAllocationsOneWaitAndLittleExtraMemory) {
  constexpr int64_t kLayers = 20;
  constexpr int64_t kBytes = 4096 * sizeof(float);
  ir::Values folded;
  for (int layer = 0; layer < kLayers; ++layer)
    folded.push_back(weight(format("w{}", layer), counting({4096})));
  for (int pass = 0; pass < 2; ++pass) {
    for (Value*& value : folded) value = b.apply(ScalarOp::neg, {value});
  }
  Value* x = input("x", {4096});
  for (Value* value : folded) x = b.apply(ScalarOp::add, {x, value});
  b.output("y", x);
  start();
  EXPECT_EQ(device->counts.allocations, 2);
  EXPECT_EQ(device->counts.waits, 1);
  EXPECT_EQ(device->counts.bytes, kLayers * kBytes);
  EXPECT_LE(device->counts.peak_bytes, (kLayers + 3) * kBytes);
}

TEST_F(WeightsTest, TheHostUsesAlignedConstantsInPlace) {
  const Tensor aligned = counting({4096});
  Tensor bytes(DataType::uint8, {aligned.byte_size() + 1});
  std::ranges::copy(aligned.bytes(), static_cast<std::byte*>(bytes.data()) + 1);
  const Tensor misaligned(DataType::float32, {4096}, static_cast<std::byte*>(bytes.data()) + 1, nullptr);
  Value* sum = b.apply(ScalarOp::add, {input("x", {4096}), b.constant(aligned)});
  b.output("y", b.apply(ScalarOp::sub, {sum, b.constant(misaligned)}));
  const std::shared_ptr<Device> host = cpu::open_device(1);
  KernelCache cache;
  Engine built(host, std::move(model), {.profiles = {{}}}, cache);
  const std::vector<void*>& addresses = built.compiled().weights.addresses();
  EXPECT_EQ(std::ranges::count(addresses, aligned.data()), 1);
  EXPECT_EQ(std::ranges::count(addresses, misaligned.data()), 0);
  expect_close(Runner(*host, built).run({aligned})[0], aligned, 0);
}

}  // namespace
}  // namespace tenon::native
