#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tenon/export.h"

namespace tenon {

/// Numbered as in TensorRT; types that it lacks start at 100.
enum class DataType {
  float32 = 0,
  float16 = 1,
  int8 = 2,
  int32 = 3,
  boolean = 4,
  uint8 = 5,
  float8_e4m3fn = 6,
  bfloat16 = 7,
  int64 = 8,
  int4 = 9,
  float4_e2m1fn = 10,
  float8_e8m0fnu = 11,
  float64 = 100,
  int16 = 101,
  uint16 = 102,
  uint32 = 103,
  uint64 = 104,
  uint4 = 105,
  float8_e5m2 = 106,
  float8_e4m3fnuz = 107,
  float8_e5m2fnuz = 108,
  int2 = 109,
  uint2 = 110,
};

/// NumPy's name for the type, or ml_dtypes' where NumPy has none.
TENON_API std::string_view to_string(DataType type);
TENON_API std::optional<DataType> data_type_named(std::string_view name);

TENON_API int bit_width(DataType type);
TENON_API bool is_floating(DataType type);
/// Whether the type has negative values.
TENON_API bool is_signed(DataType type);

/// The bytes that `count` packed elements take. A negative count or an overflow is an error.
TENON_API int64_t byte_size(DataType type, int64_t count = 1);

/// The DataType of a C++ arithmetic type; other types do not compile.
template <class T>
inline constexpr DataType data_type_of = T::is_not_an_element_type;
template <>
inline constexpr DataType data_type_of<float> = DataType::float32;
template <>
inline constexpr DataType data_type_of<double> = DataType::float64;
template <>
inline constexpr DataType data_type_of<bool> = DataType::boolean;
template <>
inline constexpr DataType data_type_of<int8_t> = DataType::int8;
template <>
inline constexpr DataType data_type_of<int16_t> = DataType::int16;
template <>
inline constexpr DataType data_type_of<int32_t> = DataType::int32;
template <>
inline constexpr DataType data_type_of<int64_t> = DataType::int64;
template <>
inline constexpr DataType data_type_of<uint8_t> = DataType::uint8;
template <>
inline constexpr DataType data_type_of<uint16_t> = DataType::uint16;
template <>
inline constexpr DataType data_type_of<uint32_t> = DataType::uint32;
template <>
inline constexpr DataType data_type_of<uint64_t> = DataType::uint64;

}  // namespace tenon
