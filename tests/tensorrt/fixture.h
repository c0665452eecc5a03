#pragma once

#include "api/harness.h"
#include "native/deferred_device.h"
#include "tensorrt/rig.h"

namespace tenon {

/// The tensorrt back end over the double, on a simulated GPU. Skipped unless the double is what gets loaded.
class Double : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  static Engine build(const Network& network, BuildOptions options = {});
  /// Builds a plain plan, and gives its path.
  std::string plan_of(const Network& network, const BuildOptions& options = {}) const;
  /// mlp_network() needs a profile.
  static BuildOptions with_rows(BuildOptions options = {});
  static Tensor on_cpu(const Network& network, const Tensor& x);

  /// 100 * major + minor, with RTX counted as 11.
  int level_ = 0;
  std::string line_;
  native::DeferredDevice* gpu_ = nullptr;
  Scratch scratch_;

 private:
  std::shared_ptr<void> adoption_;
};

}  // namespace tenon
