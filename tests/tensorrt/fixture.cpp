#include "tensorrt/fixture.h"

#include "api/on_exit.h"
#include "backend/tensorrt.h"

namespace tenon {
namespace rig {
namespace {

std::shared_ptr<native::DeferredDevice> gpu;

}  // namespace

State& state() {
  static State shared;
  return shared;
}

bool require(bool holds, const char* rule) {
  EXPECT_TRUE(holds) << "broken rule: " << rule;
  return holds;
}

void unexpected(const char* call) {
  ADD_FAILURE() << "the double does not implement " << call;
  std::abort();
}

bool is_on_device(const void* address) { return gpu->can_access(address); }
std::span<std::byte> on_host(const void* address, int64_t bytes) {
  return {static_cast<std::byte*>(gpu->translated(address, 0, bytes)), static_cast<size_t>(bytes)};
}
bool is_capturing() { return gpu->is_capturing(nullptr); }
void submit(std::function<void()> work) { gpu->submit(std::move(work)); }
void record(void* event) { gpu->record(event, nullptr); }
void wait() { gpu->synchronize(nullptr); }
std::shared_ptr<void> allocate(int64_t bytes) { return gpu->allocate(bytes); }

}  // namespace rig

void Double::SetUp() {
  if (std::getenv("TENON_TEST_DOUBLE") == nullptr)
    GTEST_SKIP() << "ctest runs this, with the double in place";
  std::string version;
  try {
    version = backend::tensorrt().version();
  } catch (const Error& error) {
    if (!mentions(error.what(), {"built without"})) throw;
    GTEST_SKIP() << error.what();
  }
  rig::gpu = std::make_shared<native::DeferredDevice>();
  gpu_ = rig::gpu.get();
  adoption_ = backend::adopt_gpu(0, rig::gpu, [](const std::function<void()>& work) {
    ++rig::state().gpu_selections;
    const api::OnExit restore([] { --rig::state().gpu_selections; });
    work();
  });
  line_ = Device(Backend::tensorrt).runtime().line();
  level_ = line_ == "tensorrt_rtx"
               ? 1100
               : 100 * std::stoi(version) + std::stoi(version.substr(version.find('.') + 1));
}

void Double::TearDown() {
  if (gpu_ == nullptr) return;
  EXPECT_EQ(rig::state().live_objects, 0);
  EXPECT_EQ(gpu_->counts.bytes, 0);
  EXPECT_TRUE(rig::state().failing_calls.empty());
  rig::state() = {.has_standard_plugins = rig::state().has_standard_plugins};
  rig::gpu = nullptr;
}

Engine Double::build(const Network& network, BuildOptions options) {
  options.backend = Backend::tensorrt;
  return tenon::build(network, options);
}

std::string Double::plan_of(const Network& network, const BuildOptions& options) const {
  std::string path = scratch_ / "model.plan";
  build_plan(network, options, path);
  return path;
}

BuildOptions Double::with_rows(BuildOptions options) {
  options.profiles = {rows_profile({"x"}, 1, 4, 8)};
  return options;
}

Tensor Double::on_cpu(const Network& network, const Tensor& x) {
  return tenon::build(network, {.backend = Backend::cpu, .threads = 1})
      .create_context()
      .run({{"x", x}})
      .at("y");
}

}  // namespace tenon
