#pragma once

#include <string>

#include "base/format.h"
#include "cuda/access.h"
#include "cuda/generated_kernel.h"
#include "cuda/toolbox.h"

namespace tenon::cuda {

/// The C++ name of a stored type, and of the register that holds it.
std::string_view type_name(DataType type);
std::string_view register_name(DataType type);
/// An exact literal of type double.
std::string real_literal(double value);
/// The structure in reductions.cuh.
std::string_view reduction_name(ir::Reduction kind);

/// Writes one kernel: generated constants and accessors, then hand-written code from src/cuda/device that
/// uses them. Only numbers and fixed words enter the source, never a name from a model.
class SourceWriter {
 public:
  enum class Sizes : uint8_t {
    inlined,     ///< Constant extents are literals, which makes index arithmetic cheap.
    parameters,  ///< They are passed, so that layers of different sizes share one compiled kernel.
  };

  SourceWriter(const native::KernelSpec& spec, Toolbox& toolbox, Sizes sizes = Sizes::inlined)
      : spec_(spec), toolbox_(toolbox), sizes_(sizes) {}

  template <class... Args>
  void line(detail::Pattern<Args...> pattern, const Args&... args) {
    body_.append(tenon::format(pattern, args...)).push_back('\n');
  }
  void include(std::string_view name) { body_.append(embedded_source(name)); }
  template <class T>
  void constant(std::string_view name, const T& value) {
    line("constexpr auto {} = {};", name, value);
  }
  /// Defines `Index name(p)`.
  void size_function(std::string_view name, const ir::Extent& value);
  /// Defines kHasPackedRows and `Index live_rows(p)`: how many of `all` rows must be computed. With packed
  /// rows it waits for the predecessor.
  void live_rows_function(const ir::Extent& all, bool may_skip = true);
  /// Defines `Pack name(p, row, column)`.
  void read_function(std::string_view name, const Access& access, int width);
  void use_tensor_maps() { has_tensor_maps_ = true; }

  // Expressions, for where the parameters are `p` and the position is `row` and `column`.
  std::string index(const ir::Extent& value) { return "Index(" + integer(value) + ")"; }
  std::string integer(const ir::Extent& value);
  std::string pointer(size_t operand) const;
  std::string address(const Access& access);
  std::string load(const Access& access, int width, const std::string& further = "0");
  std::string store(const Access& access, int width, std::string_view values);

  KernelPointer finish(const std::string& name, Planner planner);
  /// With `threads` threads to a block and as many blocks as make `total` threads.
  KernelPointer finish(const std::string& name, int threads, const ir::Extent& total);

 private:
  std::string offset(const std::vector<Access::Run>& runs, std::string_view position);

  const native::KernelSpec& spec_;
  Toolbox& toolbox_;
  Sizes sizes_;
  std::string body_;
  ir::Shape extents_;
  bool has_tensor_maps_ = false;
};

}  // namespace tenon::cuda
