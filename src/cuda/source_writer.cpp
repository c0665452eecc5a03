#include "cuda/source_writer.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tenon::cuda {
namespace {

// Whether every position and offset provably fits in 32 bits, with room for rounding up to whole tiles.
bool has_small_indices(const native::Operand& operand) {
  double count = 1;
  double span = 0;
  for (size_t axis = 0; axis < operand.shape.size(); ++axis) {
    const auto extent = static_cast<double>(operand.shape[axis].bounds().max);
    const ir::Range stride = operand.strides[axis].bounds();
    count *= std::max(extent, 1.0);
    span += std::max(extent - 1, 0.0) *
            std::max(std::abs(static_cast<double>(stride.min)), std::abs(static_cast<double>(stride.max)));
  }
  return std::max(count, span) < 0x1p30;
}

}  // namespace

std::string_view type_name(DataType type) {
  switch (type) {
    case DataType::float32: return "float";
    case DataType::float64: return "double";
    case DataType::float16: return "Half";
    case DataType::bfloat16: return "BFloat16";
    case DataType::float8_e4m3fn: return "Float8";
    case DataType::boolean: return "bool";
    case DataType::int8: return "Int8";
    case DataType::int16: return "short";
    case DataType::int32: return "int";
    case DataType::int64: return "Int64";
    case DataType::uint8: return "UInt8";
    case DataType::uint16: return "UInt16";
    case DataType::uint32: return "unsigned";
    case DataType::uint64: return "UInt64";
    default: fail(Status::not_supported, "CUDA kernels cannot hold {}", type);
  }
}

std::string_view register_name(DataType type) { return type_name(ir::register_type(type)); }

std::string real_literal(double value) {
  if (std::isfinite(value)) return format("{:a}", value);
  return format("__longlong_as_double({:#x}ull)", std::bit_cast<uint64_t>(value));
}

std::string_view reduction_name(ir::Reduction kind) {
  constexpr std::array<std::string_view, 5> kNames = {"Sum", "Mean", "Product", "Min", "Max"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string SourceWriter::integer(const ir::Extent& value) {
  if (const std::optional<int64_t> known = value.constant()) {
    if (sizes_ == Sizes::inlined || *known == 0 || *known == 1)
      return format("Int64({:#x}ull)", static_cast<uint64_t>(*known));
  }
  // Sharing a slot between sizes that happen to be equal would make the source depend on them.
  const auto found =
      sizes_ == Sizes::inlined ? std::find(extents_.begin(), extents_.end(), value) : extents_.end();
  const auto slot = found - extents_.begin();
  if (found == extents_.end()) extents_.push_back(value);
  return format("p.extents[{}]", slot);
}

std::string SourceWriter::pointer(size_t operand) const {
  return format("static_cast<{}*>(p.operands[{}])", type_name(operand_of(spec_, operand).type), operand);
}

std::string SourceWriter::offset(const std::vector<Access::Run>& runs, std::string_view position) {
  std::string sum;
  ir::Extent inner = 1;
  for (size_t i = runs.size(); i-- > 0;) {
    if (runs[i].stride != 0) {
      std::string coordinate = format("quotient({}, {})", position, index(inner));
      if (i > 0) coordinate = format("remainder_of({}, {})", coordinate, index(runs[i].extent));
      sum += format(" + {} * {}", coordinate, index(runs[i].stride));
    }
    inner = inner * runs[i].extent;
  }
  return sum;
}

std::string SourceWriter::address(const Access& access) {
  const std::string down = offset(access.rows, "row");
  return format("({} + (0{}{}))", pointer(access.number), down, offset(access.columns, "column"));
}

std::string SourceWriter::load(const Access& access, int width, const std::string& further) {
  const std::string first = address(access);
  return format("load<{}, {}>({} + {}, {})", width, access.is_vector(width), first, further,
                index(access.step()));
}

std::string SourceWriter::store(const Access& access, int width, std::string_view values) {
  const std::string first = address(access);
  return format("store<{}>({}, {}, {})", access.is_vector(width), first, index(access.step()), values);
}

void SourceWriter::size_function(std::string_view name, const ir::Extent& value) {
  line("INLINE Index {}(const Params& p) {{ return {}; }}", name, index(value));
}

void SourceWriter::live_rows_function(const ir::Extent& all, bool may_skip) {
  constant("kHasPackedRows", may_skip && spec_.has_packed_rows);
  line("INLINE Index live_rows(const Params& p) {{");
  line("  if (kHasPackedRows && p.row_ends) return wait_for_predecessor(), *p.row_ends;");
  line("  return {};\n}}", index(all));
}

void SourceWriter::read_function(std::string_view name, const Access& access, int width) {
  line("INLINE auto {}(const Params& p, Index row, Index column) {{ return {}; }}", name,
       load(access, width));
}

KernelPointer SourceWriter::finish(const std::string& name, Planner planner) {
  const bool is_small = std::all_of(spec_.inputs.begin(), spec_.inputs.end(), has_small_indices) &&
                        std::all_of(spec_.outputs.begin(), spec_.outputs.end(), has_small_indices);
  if (extents_.empty()) extents_.emplace_back(0);
  std::string source = format(
      "using Index = {};\nusing WindowAxis = WindowAxisOf<Index>;\n"
      "struct Params {{ {}void* operands[{}]; int* fault; Int64 fault_code; const int* row_ends;\n"
      "const char* upcoming; Int64 upcoming_bytes; Int64 extents[{}]; }};\n{}",
      is_small ? "int" : "Int64", has_tensor_maps_ ? "TensorMap maps[3]; " : "",
      spec_.inputs.size() + spec_.outputs.size(), extents_.size(), body_);
  // Kernels read weights early, and the weight program's come from the kernels just before.
  const bool overlaps = toolbox_.gpu.overlaps_kernels() && !spec_.outputs[0].is_weight;
  return std::make_shared<GeneratedKernel>(toolbox_.compiler.request(name, std::move(source)), extents_,
                                           std::move(planner), overlaps);
}

KernelPointer SourceWriter::finish(const std::string& name, int threads, const ir::Extent& total) {
  return finish(name, [threads, blocks = ir::ceil_div(total, threads)](ir::SymbolValues symbols) {
    return Geometry{std::max<int64_t>(blocks.evaluate(symbols), 1), threads};
  });
}

}  // namespace tenon::cuda
