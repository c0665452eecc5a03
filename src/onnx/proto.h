#pragma once

#include <cstdint>

/// The field numbers of ONNX's protocol buffer messages.
namespace tenon::onnx::proto {

// clang-format off
namespace model {
enum : uint32_t { ir_version = 1, producer_name = 2, producer_version = 3, graph = 7, opset = 8, metadata = 14,
                  function = 25 };
}
namespace opset { enum : uint32_t { domain = 1, version = 2 }; }
namespace entry { enum : uint32_t { key = 1, value = 2 }; }
namespace function {
enum : uint32_t { name = 1, input = 4, output = 5, node = 7, opset = 9, domain = 10, default_value = 11,
                  overload = 13 };
}
namespace graph {
enum : uint32_t { node = 1, name = 2, initializer = 5, input = 11, output = 12, value_info = 13,
                  sparse_initializer = 15 };
}
namespace node {
enum : uint32_t { input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7, overload = 8 };
}
namespace attribute {
enum : uint32_t { name = 1, real = 2, integer = 3, text = 4, tensor = 5, graph = 6, reals = 7, integers = 8,
                  texts = 9, kind = 20, reference = 21, sparse_tensor = 22 };
}
/// The values of attribute::kind.
namespace kind {
enum : int { real = 1, integer = 2, text = 3, tensor = 4, graph = 5, reals = 6, integers = 7, texts = 8 };
}
namespace value_info { enum : uint32_t { name = 1, type = 2 }; }
namespace type { enum : uint32_t { tensor = 1, sequence = 4, map = 5, sparse_tensor = 8, optional = 9 }; }
namespace tensor_type { enum : uint32_t { element = 1, shape = 2 }; }
namespace shape { enum : uint32_t { dimension = 1 }; }
namespace dimension { enum : uint32_t { extent = 1, name = 2 }; }
namespace tensor {
enum : uint32_t { dims = 1, type = 2, floats = 4, int32s = 5, int64s = 7, name = 8, raw = 9, doubles = 10,
                  uint64s = 11, external = 13, is_external = 14 };
}
namespace sparse_tensor { enum : uint32_t { values = 1, indices = 2, dims = 3 }; }
// clang-format on

/// The external locations that a split model uses.
inline constexpr const char* kBlobLocation = "#blob";
inline constexpr const char* kStrippedLocation = "#stripped";

}  // namespace tenon::onnx::proto
