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
  ir::Program tail;  ///< Its operands are the sum, then the extras.
  std::vector<View> extras;

  /// Of the left factor or the output: its channels, or for a MatMul its last axis.
  int channel_axis(const View& view) const { return window ? 1 : view.rank() - 1; }
  /// Dense, with that axis innermost.
  View dense(const View& view, DataType type) const;
  bool is_dense(const View& view) const;

  void drop_epilogue() {
    has_bias = has_residual = false;
    tail = {};
    extras = {};
  }
};

/// The addresses of a launch that Method::bind made.
struct ProductAddresses {
  void* left;
  void* packed;
  void* bias;      ///< May be null.
  void* residual;  ///< May be null.
  void* const* extras;
  void* output;

  ProductAddresses(const Arguments& arguments, bool has_bias, bool has_residual)
      : left(arguments.operands[0]),
        packed(arguments.operands[1]),
        bias(has_bias ? arguments.operands[2] : nullptr),
        residual(has_residual ? arguments.operands[has_bias ? 3 : 2] : nullptr),
        extras(&arguments.operands[2 + (has_bias ? 1 : 0) + (has_residual ? 1 : 0)]),
        output(arguments.operands.back()) {}
};

/// One way to compute a product. It is chosen when compiling, and then serves every shape.
class Method {
 public:
  virtual ~Method() = default;
  virtual std::string tactic() const = 0;

  /// The type that the left factor must have.
  virtual DataType factor_type() const = 0;
  /// The type of the bias, and of the residual unless can_add() allows its own.
  virtual DataType sum_type() const = 0;
  virtual bool can_add(DataType /*residual*/) const { return false; }
  /// If not, it is given no bias or residual.
  virtual bool has_epilogue() const { return true; }
  /// If not, it is given a dense copy of the left factor.
  virtual bool can_read(const Product& /*product*/) const { return true; }
  /// The copy's rows are padded, with anything, to a multiple of so many channels.
  virtual int64_t channel_multiple() const { return 1; }
  /// Whether it runs the tail and writes the output. If not, it is given no tail and a dense array of sums.
  virtual bool can_finish(const Product& product) const = 0;

  /// Whether bind() may give null at other extents than the typical ones.
  virtual bool may_refuse() const { return false; }

  /// These two look only at the right factor, the window's size and the groups.
  virtual int64_t packed_bytes(const Product& product) const = 0;
  /// Its operands are the right factor and the packed one.
  virtual LaunchPointer bind_packing(const Product& product) const = 0;
  virtual LaunchPointer bind(const Product& product) const = 0;
};

/// Works for every product.
std::unique_ptr<Method> direct_method(const Product& typical);
/// These are for a right factor that is packed once. They give null where they would not be faster.
std::unique_ptr<Method> word_method(const Product& typical);
std::unique_ptr<Method> winograd_method(const Product& typical);
std::unique_ptr<Method> onednn_method(Product typical);

/// For a MatMul, Conv or ConvTranspose. `typical` holds the symbols' values to choose a method for.
std::shared_ptr<const native::Kernel> compile_product(const native::KernelSpec& spec,
                                                      ir::SymbolValues typical,
                                                      const std::shared_ptr<ThreadPool>& pool);

}  // namespace tenon::cpu
