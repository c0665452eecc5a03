#pragma once

#include <cstdint>

#include "tenon/data_type.h"

namespace tenon::cpu {

/// Calls `visit` with a zero of the C++ type that holds `type` in a register.
template <class Visit>
auto visit_register_type(DataType type, Visit visit) {
  switch (type) {
    case DataType::boolean: return visit(bool{});
    case DataType::int8: return visit(int8_t{});
    case DataType::int16: return visit(int16_t{});
    case DataType::int32: return visit(int32_t{});
    case DataType::int64: return visit(int64_t{});
    case DataType::uint8: return visit(uint8_t{});
    case DataType::uint16: return visit(uint16_t{});
    case DataType::uint32: return visit(uint32_t{});
    case DataType::uint64: return visit(uint64_t{});
    case DataType::float64: return visit(double{});
    default: return visit(float{});
  }
}

}  // namespace tenon::cpu
