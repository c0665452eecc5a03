// Products on oneDNN, which has the kernels for the processors' bfloat16 and int8 instructions.

#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_threadpool.hpp>
#include <unordered_map>

#include "base/format.h"
#include "cpu/chain.h"
#include "cpu/instruction_sets.h"
#include "cpu/product/product.h"

namespace tenon::cpu {
namespace {

using Layout = dnnl::memory::desc;
using Type = dnnl::memory::data_type;

const dnnl::engine& engine() {
  static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
  return kEngine;
}

class SharedThreads final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit SharedThreads(std::shared_ptr<ThreadPool> pool) : pool_(std::move(pool)) {}

  int get_num_threads() const override { return pool_->size(); }
  bool get_in_parallel() const override { return is_inside_; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}
  void parallel_for(int count, const std::function<void(int, int)>& body) override {
    constexpr int64_t kAlwaysWorthSharing = 1'000'000;
    pool_->for_ranges(count, kAlwaysWorthSharing, [&](int64_t begin, int64_t end, int /*worker*/) {
      const bool was_inside = std::exchange(is_inside_, true);
      for (int64_t i = begin; i < end; ++i) body(static_cast<int>(i), count);
      is_inside_ = was_inside;
    });
  }

 private:
  static inline thread_local bool is_inside_ = false;
  std::shared_ptr<ThreadPool> pool_;
};

/// Runs a primitive. `roles` gives each operand's argument number, or 0 to leave it out.
LaunchPointer launch_of(const dnnl::primitive_desc_base& description, const std::vector<int>& roles,
                        const std::shared_ptr<ThreadPool>& pool) {
  std::unordered_map<int, dnnl::memory> memories;
  memories[DNNL_ARG_SCRATCHPAD] = {description.scratchpad_desc(), engine(), nullptr};
  for (const int role : roles) {
    if (role != 0) memories[role] = {description.query_md(dnnl::query::exec_arg_md, role), engine(), nullptr};
  }
  const auto threads = std::make_shared<SharedThreads>(pool);
  auto run =
      [roles, memories, threads, primitive = dnnl::primitive(description.get()),
       stream = dnnl::threadpool_interop::make_stream(engine(), threads.get())](const Arguments& arguments) {
        memories.at(DNNL_ARG_SCRATCHPAD).set_data_handle(arguments.scratch);
        for (size_t i = 0; i < roles.size(); ++i) {
          if (roles[i] != 0) memories.at(roles[i]).set_data_handle(arguments.operands[i]);
        }
        primitive.execute(stream, memories);
      };
  return make_launch(std::move(run), static_cast<int64_t>(description.scratchpad_desc().get_size()));
}

Type type_of(DataType type) {
  switch (type) {
    case DataType::bfloat16: return Type::bf16;
    case DataType::int8: return Type::s8;
    case DataType::uint8: return Type::u8;
    case DataType::int32: return Type::s32;
    default: return Type::f32;
  }
}

Layout layout_of(const View& view) { return {view.shape, type_of(view.type), view.strides}; }

/// Dense: for a MatMul a matrix of all rows, and for a convolution channels-last.
Layout activation_layout(const Product& product, const View& view) {
  using Tag = dnnl::memory::format_tag;
  if (product.window)
    return {view.shape, type_of(view.type), std::array{Tag::nwc, Tag::nhwc, Tag::ndhwc}[view.rank() - 3]};
  const int64_t rows = element_count({view.shape.begin(), view.shape.end() - 1});
  return layout_of(dense_view(view.type, {rows, view.shape.back()}));
}

/// The right factor with oneDNN's axes: [groups,] output channels, input channels, window.
View weights_of(const Product& product) {
  View view = product.right;
  if (product.groups > 1) {
    view.shape[0] /= product.groups;
    view.shape.insert(view.shape.begin(), product.groups);
    view.strides.insert(view.strides.begin(), view.shape[1] * view.strides[0]);
  }
  return view;
}

std::optional<dnnl::algorithm> activation_of(const ir::Program& tail) {
  switch (sole_unary(tail).value_or(ir::ScalarOp::operand)) {
    case ir::ScalarOp::relu: return dnnl::algorithm::eltwise_relu;
    case ir::ScalarOp::gelu: return dnnl::algorithm::eltwise_gelu_erf;
    case ir::ScalarOp::gelu_tanh: return dnnl::algorithm::eltwise_gelu_tanh;
    case ir::ScalarOp::sigmoid: return dnnl::algorithm::eltwise_logistic;
    case ir::ScalarOp::tanh: return dnnl::algorithm::eltwise_tanh;
    default: return std::nullopt;
  }
}

dnnl::primitive_attr attributes_for(const Product& product) {
  dnnl_threadpool_interop_set_max_concurrency(product.pool->size());
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

/// Empty if oneDNN has nothing for it.
dnnl::primitive_desc describe(const Product& product, const Layout& weights) {
  const Layout in = activation_layout(product, product.left);
  const Layout out = activation_layout(product, product.output);

  Layout bias;
  if (product.has_bias) {
    bias = layout_of(
        dense_view(DataType::float32, product.window ? Dims{out.get_dims()[1]} : Dims{1, out.get_dims()[1]}));
  }
  dnnl::post_ops after;
  if (product.has_residual) after.append_binary(dnnl::algorithm::binary_add, out);
  if (const auto activation = activation_of(product.tail)) after.append_eltwise(*activation, 0, 0);
  dnnl::primitive_attr attributes = attributes_for(product);
  attributes.set_post_ops(after);
  if (!product.window)
    return dnnl::matmul::primitive_desc(engine(), in, weights, bias, out, attributes, true);

  const Window& window = *product.window;
  Dims gaps = window.dilations;
  Dims pads_after = window.pads_after;
  for (size_t axis = 0; axis < gaps.size(); ++axis) {
    const int64_t reach = (product.output.shape[axis + 2] - 1) * window.strides[axis] +
                          (window.size[axis] - 1) * gaps[axis]-- + 1;
    pads_after[axis] = reach - window.pads_before[axis] - product.left.shape[axis + 2];
  }
  return dnnl::convolution_forward::primitive_desc(
      engine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, in, weights, bias,
      out, window.strides, gaps, window.pads_before, pads_after, attributes, true);
}

/// Whether it is one of the generated kernels, and not a reference loop.
bool is_generated(const dnnl::primitive_desc& description) {
  if (!description) return false;
  const std::string_view name = description.impl_info_str();
  return name.starts_with("brg") || name.starts_with("jit");
}

class OneDnnMethod final : public Method {
 public:
  OneDnnMethod(DataType type, const dnnl::primitive_desc& typical)
      : type_(type), weights_(typical.weights_desc()), name_(typical.impl_info_str()) {}

  std::string tactic() const override { return format("oneDNN {} {}", name_, type_); }
  DataType factor_type() const override { return type_; }
  DataType sum_type() const override { return is_floating(type_) ? DataType::float32 : DataType::int32; }
  bool can_add(DataType type) const override { return is_floating(type) && type == type_; }
  // oneDNN's epilogues work in float32, which would round large integers.
  bool has_epilogue() const override { return is_floating(type_); }
  bool can_read(const Product& product) const override { return product.is_dense(product.left); }
  bool can_finish(const Product& product) const override {
    const bool has_type = product.output.type == sum_type() || can_add(product.output.type);
    return has_type && product.is_dense(product.output) && product.extras.empty() &&
           (product.tail.empty() || (has_epilogue() && activation_of(product.tail)));
  }
  bool may_refuse() const override { return true; }
  int64_t packed_bytes(const Product& /*product*/) const override {
    return static_cast<int64_t>(weights_.get_size());
  }

  LaunchPointer bind_packing(const Product& product) const override {
    const View given = weights_of(product);
    Chain chain({product.pool, {given}, {{DataType::uint8}}});
    // oneDNN takes no reversed or repeated axes.
    const Chain::Buffer plain = chain.temporary(dense_view(given.type, given.shape));
    chain.add_copy(chain.input(0), plain);
    chain.add({plain}, chain.output(), [&](const Site& /*site*/) {
      const dnnl::reorder::primitive_desc reorder(engine(), layout_of(plain.view), engine(), weights_,
                                                  attributes_for(product));
      return launch_of(reorder, {DNNL_ARG_FROM, DNNL_ARG_TO}, product.pool);
    });
    return chain.finish();
  }

  LaunchPointer bind(const Product& product) const override {
    const dnnl::primitive_desc description = describe(product, weights_);
    if (product.left.size() == 0 || !is_generated(description)) return nullptr;

    std::vector<int> roles = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS};
    if (product.has_bias) roles.push_back(DNNL_ARG_BIAS);
    if (product.has_residual) roles.push_back(DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1);
    roles.push_back(DNNL_ARG_DST);
    return launch_of(description, roles, product.pool);
  }

 private:
  DataType type_;
  Layout weights_;
  std::string name_;
};

}  // namespace

std::unique_ptr<Method> onednn_method(Product typical) {
  const DataType type = typical.left.type;
  // Without VNNI, oneDNN's 8-bit products saturate at 16 bits.
  const bool has_vnni =
      has_instructions(dnnl_cpu_isa_avx512_core_vnni) ||
      (has_instructions(dnnl_cpu_isa_avx2_vnni) && !has_instructions(dnnl_cpu_isa_avx512_core));
  const bool is_native = type == DataType::bfloat16 ? has_instructions(dnnl_cpu_isa_avx512_core_bf16)
                                                    : typical.right.type == DataType::int8 && has_vnni;
  const bool has_kind = typical.window ? !typical.window->is_transposed && typical.window->size.size() <= 3
                                       : typical.right.rank() == 2;
  if (!is_native || !has_kind || typical.left.size() == 0 || typical.output.size() == 0) return nullptr;

  if (!is_floating(type)) {
    // Some kernels take the sum through float32. That is harmless if it is rescaled next, or cannot be large.
    const int64_t depth = typical.right.size() / typical.right.shape[typical.window ? 0 : 1];
    if (typical.output.type == DataType::int32 && depth * 255 * 128 >= 1 << 24) return nullptr;
    typical.output.type = DataType::int32;
    typical.drop_epilogue();
  }
  if (is_floating(type) && typical.output.type != type) typical.output.type = DataType::float32;
  const View weights = weights_of(typical);
  const auto description =
      describe(typical, {weights.shape, type_of(weights.type), dnnl::memory::format_tag::any});
  return is_generated(description) ? std::make_unique<OneDnnMethod>(type, description) : nullptr;
}

}  // namespace tenon::cpu
