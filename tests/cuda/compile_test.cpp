// NVRTC needs no GPU, so these run everywhere.

#include <gtest/gtest.h>

#include <set>

#include "cuda/kernels/kernels.h"
#include "cuda/specs.h"

namespace tenon::cuda {
namespace {

// Gives how many kernels were compiled. Of the Hopper tilings, it takes every `hopper_stride`th.
size_t compile_cases(const Gpu& gpu, size_t case_stride, size_t hopper_stride) {
  native::KernelCache cache;
  Compiler compiler(gpu, cache);
  std::vector<KernelPointer> kernels;
  const std::vector<Case> cases = all_cases();
  size_t tilings = 0;
  std::set<std::string> attention_tilings;
  for (size_t i = 0; i < cases.size(); i += case_stride) {
    const native::CompileOptions options{cases[i].allows_tf32, {cases[i].symbols}};
    Toolbox toolbox{gpu, compiler, options};
    for (const Tactic& tactic : tactics_for(cases[i].spec, toolbox)) {
      if (tactic.name.find("hopper_") != std::string::npos && tactic.estimate &&
          tilings++ % hopper_stride != 0)
        continue;
      if (tactic.name.find("attention_") != std::string::npos &&
          !attention_tilings.insert(tactic.name).second)
        continue;
      kernels.push_back(tactic.create());
    }
  }
  compiler.compile({});
  compiler.save_used();
  for (const auto& [key, binary] : cache) EXPECT_TRUE(binary.starts_with("\177ELF")) << key;
  return cache.size();
}

TEST(Compile, EveryFamilyForHopper) { EXPECT_GT(compile_cases({}, 1, 23), all_cases().size()); }

TEST(Compile, ASampleForTuring) { EXPECT_GT(compile_cases({0, 75, 40, 64 << 10}, 5, 1), 10); }

TEST(Compile, NamesFromAModelStayOutOfTheSource) {
  native::KernelCache cache;
  Compiler compiler({}, cache);
  const native::CompileOptions options{false, {{3}}};
  Toolbox toolbox{{}, compiler, options};
  const std::string hostile = "*/\"\n#error a name was compiled\n";
  const native::Operand x{DataType::float32, {ir::Extent::symbol(0, hostile, {})}, {1}};
  const KernelPointer kernel =
      pointwise_kernel({hostile, ir::Pointwise{ir::copy_program(x.type)}, {x}, {x}}, toolbox);
  EXPECT_NO_THROW(compiler.compile({}));
}

}  // namespace
}  // namespace tenon::cuda
