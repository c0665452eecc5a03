#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cpu/launch.h"
#include "cpu/window.h"

namespace tenon::cpu {

/// A MatMul, Conv or ConvTranspose at concrete extents, in the types that its method asks for.
struct Product {
  std::shared_ptr<ThreadPool> pool;
  View left;
  View right;  ///< As the spec gives it, before packing.
  View output;
  std::optional<Window> window;  ///< None for a MatMul.
  int64_t groups = 1;

  bool has_bias = false;
  bool has_residual = false;
  /// Applied to the sum in place. It reads no other operand.
  ir::Program tail;

  void drop_epilogue() {
    has_bias = has_residual = false;
    tail = {};
  }
};

/// The addresses of a launch that Method::bind made.
struct ProductAddresses {
  void* left;
  void* packed;
  void* bias;      ///< May be null.
  void* residual;  ///< May be null.
  void* output;

  ProductAddresses(const Arguments& arguments, bool has_bias, bool has_residual)
      : left(arguments.operands[0]),
        packed(arguments.operands[1]),
        bias(has_bias ? arguments.operands[2] : nullptr),
        residual(has_residual ? arguments.operands[has_bias ? 3 : 2] : nullptr),
        output(arguments.operands.back()) {}
};

/// One way to compute a product. It is chosen when compiling, and then serves every shape.
class Method {
 public:
  virtual ~Method() = default;
  virtual std::string tactic() const = 0;

  /// The type that the left factor must have.
  virtual DataType factor_type() const = 0;
  /// The type of the bias, and of the residual and the output unless can_write() allows the output's own.
  virtual DataType sum_type() const = 0;
  virtual bool can_write(DataType /*type*/) const { return false; }
  /// If not, it is given no bias, residual or tail.
  virtual bool has_epilogue() const { return true; }
  virtual bool can_apply(const ir::Program& /*tail*/) const { return true; }

  /// Whether bind() may give null at other extents than the typical ones.
  virtual bool may_refuse(const Product& /*product*/) const { return false; }

  /// These two look only at the right factor, the window's size and the groups.
  virtual int64_t packed_bytes(const Product& product) const = 0;
  /// Its operands are the right factor and the packed one.
  virtual LaunchPointer bind_packing(const Product& product) const = 0;
  virtual LaunchPointer bind(const Product& product) const = 0;
};

/// Works for every product.
std::unique_ptr<Method> direct_method(const Product& typical);
/// These are for a right factor that is packed once. They give null where they would not be faster.
std::unique_ptr<Method> winograd_method(const Product& typical);
std::unique_ptr<Method> onednn_method(Product typical);

/// For a MatMul, Conv or ConvTranspose. `typical` holds the symbols' values to choose a method for.
std::shared_ptr<const native::Kernel> compile_product(const native::KernelSpec& spec,
                                                      ir::SymbolValues typical,
                                                      const std::shared_ptr<ThreadPool>& pool);

}  // namespace tenon::cpu
