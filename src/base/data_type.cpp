#include "tenon/data_type.h"

#include "base/format.h"

namespace tenon {
namespace {

struct TypeFacts {
  DataType type;
  std::string_view name;
  int bits;
  bool is_floating;
  bool is_signed;
};

constexpr TypeFacts kTypes[] = {
    {DataType::float32, "float32", 32, true, true},
    {DataType::float16, "float16", 16, true, true},
    {DataType::int64, "int64", 64, false, true},
    {DataType::int32, "int32", 32, false, true},
    {DataType::boolean, "bool", 8, false, false},
    {DataType::bfloat16, "bfloat16", 16, true, true},
    {DataType::float64, "float64", 64, true, true},
    {DataType::int8, "int8", 8, false, true},
    {DataType::uint8, "uint8", 8, false, false},
    {DataType::int16, "int16", 16, false, true},
    {DataType::uint16, "uint16", 16, false, false},
    {DataType::uint32, "uint32", 32, false, false},
    {DataType::uint64, "uint64", 64, false, false},
    {DataType::int4, "int4", 4, false, true},
    {DataType::uint4, "uint4", 4, false, false},
    {DataType::int2, "int2", 2, false, true},
    {DataType::uint2, "uint2", 2, false, false},
    {DataType::float4_e2m1fn, "float4_e2m1fn", 4, true, true},
    {DataType::float8_e4m3fn, "float8_e4m3fn", 8, true, true},
    {DataType::float8_e4m3fnuz, "float8_e4m3fnuz", 8, true, true},
    {DataType::float8_e5m2, "float8_e5m2", 8, true, true},
    {DataType::float8_e5m2fnuz, "float8_e5m2fnuz", 8, true, true},
    {DataType::float8_e8m0fnu, "float8_e8m0fnu", 8, true, false},
};

const TypeFacts& facts(DataType type) {
  for (const TypeFacts& entry : kTypes) {
    if (entry.type == type) return entry;
  }
  fail(Status::invalid_argument, "{} is not the number of a data type", static_cast<int>(type));
}

}  // namespace

std::string_view to_string(DataType type) { return facts(type).name; }
int bit_width(DataType type) { return facts(type).bits; }
bool is_floating(DataType type) { return facts(type).is_floating; }
bool is_signed(DataType type) { return facts(type).is_signed; }

std::optional<DataType> data_type_named(std::string_view name) {
  for (const TypeFacts& entry : kTypes) {
    if (entry.name == name) return entry.type;
  }
  return std::nullopt;
}

int64_t byte_size(DataType type, int64_t count) {
  int64_t bits = 0;
  if (count < 0 || __builtin_mul_overflow(count, bit_width(type), &bits)) {
    fail(Status::invalid_argument, "{} elements of {} have no byte size: the count is negative or too large",
         count, type);
  }
  return bits / 8 + (bits % 8 != 0 ? 1 : 0);
}

}  // namespace tenon
