#include "passes/folded_norm.h"

#include "passes/match.h"
#include "passes/products.h"
#include "passes/program_writer.h"

namespace tenon::passes {
namespace {

constexpr DataType kWide = DataType::float32;

/// Rewrites one reader of a Norm.
class Folder {
 public:
  Folder(Builder& builder, const Node& reader, const FoldedNorm& fold)
      : builder_(builder),
        product_(reader),
        norm_(*fold.norm),
        gamma_(vector_of(fold.gain.gamma)),
        beta_(vector_of(fold.gain.beta)) {}

  std::pair<Op, Values> run() {
    const bool is_left = is_normalized(product_.left);
    const bool is_residual = product_.residual && is_normalized(product_.residual);
    if (is_left) fold_into_weights();
    if (is_residual) add_to_bias(beta_);

    int sum = 0;
    if (is_left) sum = compute(ScalarOp::mul, sum, inverse_deviation_);
    if (is_left && product_.bias)
      sum = with_vector(ScalarOp::add, sum, std::exchange(product_.bias, nullptr));
    if (is_residual) {
      sum = compute(ScalarOp::add, sum, scaled(std::exchange(product_.residual, nullptr)));
    } else if (is_left && product_.residual) {
      sum = compute(ScalarOp::add, sum, writer_.load(std::exchange(product_.residual, nullptr)));
    }
    std::vector<int> operands{sum};
    for (Value* extra : product_.extras) {
      operands.push_back(is_normalized(extra) ? with_vector(ScalarOp::add, scaled(extra), beta_)
                                              : writer_.load(extra));
    }
    product_.tail = writer_.finish({product_.tail.empty() ? sum : writer_.write(product_.tail, operands)[0]});
    product_.extras = writer_.inputs();
    product_.tail.code[mean_].arguments[0] = static_cast<int>(product_.extras.size()) + 1;
    product_.tail.code[inverse_deviation_].arguments[0] = static_cast<int>(product_.extras.size()) + 2;

    const Norm& norm = *norm_.as<Norm>();
    Value* moments = rows_of(norm_.inputs[0])->producer->output(1);
    Shape shape = product_.shape;
    shape.back() = moments->shape.back();
    product_.extras.push_back(builder_.reshape(moments, shape));
    epilogue_of(product_.op)->moments = {norm_.output()->shape.back().bounds().max, norm.epsilon,
                                         norm.centered};
    return product_.assemble();
  }

 private:
  bool is_normalized(Value* x) const { return rows_of(x) == norm_.output(); }
  Value* raw(const Value* normalized) { return builder_.reshape(norm_.inputs[0], normalized->shape); }

  Value* vector_of(Value* extra) {
    return extra ? builder_.cast(reshaped(builder_, unbroadcast(extra), {extra->shape.back()}), kWide)
                 : nullptr;
  }

  void add_to_bias(Value* vector) {
    if (vector)
      product_.bias = product_.bias ? builder_.apply(ScalarOp::add, {product_.bias, vector}) : vector;
  }

  void fold_into_weights() {
    const ViewChain chain = chain_of(product_.right);
    const Node& source = *chain.base->producer;
    Value* weights = replay(builder_, chain,
                            builder_.cast(is_floating_cast(source) ? source.inputs[0] : chain.base, kWide));
    if (beta_) add_to_bias(builder_.matmul(beta_, weights));
    if (gamma_)
      weights = builder_.apply(ScalarOp::mul, {weights, builder_.reshape(gamma_, {weights->shape[0], 1})});
    if (norm_.as<Norm>()->centered) {
      weights = builder_.apply(ScalarOp::sub, {weights, builder_.reduce(weights, Reduction::mean, {0})});
    }
    product_.right =
        builder_.emit(Pointwise{copy_program(kWide)}, {weights}, product_.right->type, weights->shape);
    product_.left = raw(product_.left);
  }

  int compute(ScalarOp op, int a, int b) { return writer_.write({op, kWide, {a, b}}); }

  int with_vector(ScalarOp op, int x, Value* vector) {
    return vector ? compute(op, x, writer_.load(builder_.broadcast(vector, product_.shape))) : x;
  }

  /// The Norm's result without beta.
  int scaled(const Value* normalized) {
    const int centered = compute(ScalarOp::sub, writer_.load(raw(normalized)), mean_);
    return with_vector(ScalarOp::mul, compute(ScalarOp::mul, centered, inverse_deviation_), gamma_);
  }

  Builder& builder_;
  Product product_;
  const Node& norm_;
  Value* gamma_;
  Value* beta_;
  ProgramWriter writer_{kWide};
  // They come after the extras, so they are numbered once those are known.
  int mean_ = writer_.write({ScalarOp::operand, kWide});
  int inverse_deviation_ = writer_.write({ScalarOp::operand, kWide});
};

}  // namespace

void read_folded_norm(Builder& builder, Node& reader, const FoldedNorm& fold) {
  std::tie(reader.op, reader.inputs) = Folder(builder, reader, fold).run();
}

}  // namespace tenon::passes
