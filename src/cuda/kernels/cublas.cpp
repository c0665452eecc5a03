// Matrix products through cuBLASLt. It is column-major, so it is asked for the transpose: right^T times
// left^T.

#include <cublasLt.h>

#include <algorithm>
#include <mutex>

#include "base/format.h"
#include "cuda/kernels/library_product.h"
#include "cuda/tail.h"

namespace tenon::cuda {
namespace {

constexpr int kTimedAlgorithms = 4;

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(status == CUBLAS_STATUS_ALLOC_FAILED ? Status::out_of_memory : Status::runtime_error,
       "cuBLASLt failed: {}", cublasLtGetStatusString(status));
}

}  // namespace

class Cublas {
 public:
  cublasLtHandle_t handle() {
    std::call_once(once_, [&] {
      const CaptureExemption exemption;
      cublasLtHandle_t handle = nullptr;
      check(cublasLtCreate(&handle));
      handle_ = {handle, cublasLtDestroy};
    });
    return handle_.get();
  }

 private:
  std::once_flag once_;
  std::shared_ptr<cublasLtContext> handle_;
};

namespace {

std::optional<cudaDataType> library_type(DataType type) {
  switch (type) {
    case DataType::float32: return CUDA_R_32F;
    case DataType::float64: return CUDA_R_64F;
    case DataType::float16: return CUDA_R_16F;
    case DataType::bfloat16: return CUDA_R_16BF;
    case DataType::int8: return CUDA_R_8I;
    case DataType::int32: return CUDA_R_32I;
    default: return std::nullopt;
  }
}

/// A batch of row-major matrices, or of their transposes.
struct Matrices {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t pitch = 0;
  bool is_transposed = false;
  int64_t count = 1;
  int64_t batch_stride = 0;
};

// Empty unless one stride steps through the batch. With `is_one_matrix`, all leading axes are rows.
std::optional<Matrices> matrices_of(const native::Operand& symbolic, ir::SymbolValues symbols,
                                    bool is_one_matrix) {
  const native::Operand operand{symbolic.type, ir::shape_of(ir::evaluate(symbolic.shape, symbols)),
                                ir::shape_of(ir::evaluate(symbolic.strides, symbols))};
  const int rank = std::ssize(operand.shape);
  const ir::Axes leading = AxisGroups::trailing(rank, 1).rows;
  const Access rows(0, operand, {is_one_matrix ? leading : ir::Axes{rank - 2}, {rank - 1}});
  const Access batch(0, operand, {is_one_matrix ? ir::Axes{} : AxisGroups::trailing(rank, 2).rows, {}});
  if (rows.rows.size() > 1 || batch.rows.size() > 1) return std::nullopt;
  const auto value = [](const ir::Extent& extent) { return extent.evaluate({}); };
  Matrices result{value(rows.rows[0].extent),  value(rows.columns[0].extent),
                  value(rows.rows[0].stride),  false,
                  value(batch.rows[0].extent), value(batch.rows[0].stride)};
  if (result.columns > 1 && rows.step() != 1) {
    if (result.rows > 1 && result.pitch != 1) return std::nullopt;
    std::swap(result.rows, result.columns);
    result.pitch = value(rows.step());
    result.is_transposed = true;
  }
  if (result.rows == 1) result.pitch = result.columns;
  if (result.rows == 0 || result.columns == 0 || result.pitch < result.columns || result.batch_stride < 0)
    return std::nullopt;
  return result;
}

cublasLtMatrixLayoutOpaque_t layout_of(const Matrices& matrices, DataType type) {
  cublasLtMatrixLayoutOpaque_t layout;
  check(cublasLtMatrixLayoutInit(&layout, library_type(type).value(), matrices.columns, matrices.rows,
                                 matrices.pitch));
  const auto count = static_cast<int32_t>(matrices.count);
  check(cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count, sizeof(count)));
  check(cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                         &matrices.batch_stride, sizeof(int64_t)));
  return layout;
}

struct CublasLaunch final : native::Launch {
  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, const T& value) {
    check(cublasLtMatmulDescSetAttribute(&operation, attribute, &value, sizeof(T)));
  }

  int64_t scratch_bytes() const override { return static_cast<int64_t>(choice.workspaceSize); }

  template <class Scale>
  void multiply(const native::Arguments& arguments, native::Stream stream) {
    const Scale one = 1;
    const Scale residual_scale = residual_input ? 1 : 0;
    const std::vector<void*>& at = arguments.operands;
    check(cublasLtMatmul(library->handle(), &operation, &one, at[1], &right, at[0], &left, &residual_scale,
                         residual_input ? at[*residual_input] : at.back(), &output, at.back(), &output,
                         &choice.algo, arguments.scratch, choice.workspaceSize, stream_of(stream)));
  }

  void run(const native::Arguments& arguments, native::Stream stream) override {
    if (bias_offset)
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, static_cast<std::byte*>(arguments.operands[2]) + *bias_offset);
    if (sum == DataType::float64) return multiply<double>(arguments, stream);
    if (sum == DataType::int32) return multiply<int32_t>(arguments, stream);
    multiply<float>(arguments, stream);
  }

  std::shared_ptr<Cublas> library;
  DataType sum = DataType::float32;
  std::optional<int64_t> bias_offset;
  std::optional<size_t> residual_input;
  cublasLtMatmulDescOpaque_t operation{};
  cublasLtMatrixLayoutOpaque_t left{};
  cublasLtMatrixLayoutOpaque_t right{};
  cublasLtMatrixLayoutOpaque_t output{};
  cublasLtMatmulHeuristicResult_t choice{};
};

/// Runs the algorithm that cuBLASLt's heuristic ranks at `rank` for the extents at hand.
class CublasKernel final : public native::Kernel {
 public:
  CublasKernel(KernelSpec spec, int64_t bias_offset, int rank, const Toolbox& toolbox)
      : spec_(std::move(spec)),
        bias_offset_(bias_offset),
        rank_(rank),
        allows_tf32_(toolbox.options.allows_tf32),
        library_(toolbox.cublas) {}

  std::string tactic() const override { return format("cublaslt_{}", rank_); }

  std::unique_ptr<native::Launch> bind(ir::SymbolValues symbols) const override {
    const bool is_one_matrix = spec_.inputs[1].shape.size() == 2;
    const std::optional<Matrices> left = matrices_of(spec_.inputs[0], symbols, is_one_matrix);
    const std::optional<Matrices> right = matrices_of(spec_.inputs[1], symbols, is_one_matrix);
    const std::optional<Matrices> output = matrices_of(spec_.outputs[0], symbols, is_one_matrix);
    if (!left || !right || !output || output->is_transposed || output->count > INT32_MAX) return nullptr;

    auto launch = std::make_unique<CublasLaunch>();
    launch->library = library_;
    launch->sum = sum_type(spec_);
    launch->left = layout_of(*left, spec_.inputs[0].type);
    launch->right = layout_of(*right, spec_.inputs[1].type);
    launch->output = layout_of(*output, spec_.outputs[0].type);
    check(cublasLtMatmulDescInit(&launch->operation, compute_type(), library_type(launch->sum).value()));
    launch->set(CUBLASLT_MATMUL_DESC_TRANSA, right->is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    launch->set(CUBLASLT_MATMUL_DESC_TRANSB, left->is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    const ir::Epilogue& epilogue = *ir::epilogue_of(spec_.op);
    const bool is_relu = ir::sole_unary(epilogue.tail) == ir::ScalarOp::relu;
    const int activation = is_relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_GELU;
    const int fused =
        (epilogue.has_bias ? CUBLASLT_EPILOGUE_BIAS : 0) | (epilogue.tail.empty() ? 0 : activation);
    if (fused != 0) launch->set(CUBLASLT_MATMUL_DESC_EPILOGUE, fused);
    if (epilogue.has_residual) launch->residual_input = epilogue.residual_input();
    if (epilogue.has_bias) {
      launch->bias_offset = bias_offset_;
      // The heuristic looks only at the alignment of this address.
      launch->set(CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                  uintptr_t{256} + address_alignment(spec_.inputs[2], symbols));
    }
    return choose_algorithm(*launch, symbols) ? std::move(launch) : nullptr;
  }

 private:
  cublasComputeType_t compute_type() const {
    if (sum_type(spec_) == DataType::float64) return CUBLAS_COMPUTE_64F;
    if (sum_type(spec_) == DataType::int32) return CUBLAS_COMPUTE_32I;
    return allows_tf32_ && spec_.inputs[0].type == DataType::float32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                                     : CUBLAS_COMPUTE_32F;
  }

  bool choose_algorithm(CublasLaunch& launch, ir::SymbolValues symbols) const {
    cublasLtMatmulPreferenceOpaque_t preference;
    check(cublasLtMatmulPreferenceInit(&preference));
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check(cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value, sizeof(value)));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMaxWorkspaceBytes);
    // The other schemes round partial sums to the output's type.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, address_alignment(spec_.inputs[1], symbols));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, address_alignment(spec_.inputs[0], symbols));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
           address_alignment(launch.residual_input ? spec_.inputs[*launch.residual_input] : spec_.outputs[0],
                             symbols));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, address_alignment(spec_.outputs[0], symbols));
    std::array<cublasLtMatmulHeuristicResult_t, kTimedAlgorithms> ranked{};
    int count = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        library_->handle(), &launch.operation, &launch.right, &launch.left, &launch.output, &launch.output,
        &preference, rank_ + 1, ranked.data(), &count);
    if (status != CUBLAS_STATUS_SUCCESS || count <= rank_) return false;
    launch.choice = ranked.at(rank_);
    return true;
  }

  KernelSpec spec_;
  int64_t bias_offset_;
  int rank_;
  bool allows_tf32_;
  std::shared_ptr<Cublas> library_;
};

}  // namespace

std::shared_ptr<Cublas> open_cublas() { return std::make_shared<Cublas>(); }

Tactics cublas_tactics(const KernelSpec& spec, Toolbox& toolbox) {
  const DataType type = spec.inputs[0].type;
  if (!library_type(type) || uses_moments(spec) || type == DataType::int32 || spec.inputs[1].type != type)
    return {};
  const auto ranked = [&toolbox](int rank) -> LibraryFactory {
    return [&toolbox, rank](const KernelSpec& product, int64_t bias_offset) {
      return std::make_shared<CublasKernel>(product, bias_offset, rank, toolbox);
    };
  };
  Tactics tactics;
  for (int rank = 0; rank < kTimedAlgorithms; ++rank)
    add_fused_tactic(tactics, format("cublaslt_{}", rank), spec, toolbox, ranked(rank));
  add_bare_tactic(tactics, "cublaslt_0", spec, toolbox, ranked(0));
  keep_first_choices(tactics);
  return tactics;
}

}  // namespace tenon::cuda
