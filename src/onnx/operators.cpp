#include "onnx/operators.h"

#include <map>

#include "onnx/custom.h"
#include "onnx/limits.h"
#include "onnx/operators/families.h"

namespace tenon::onnx {
namespace {

using Table = std::map<std::string_view, std::map<std::string_view, const Operator*>>;

const Table& table() {
  static const Table by_domain = [] {
    Table all;
#define TENON_LIST_FAMILY(name) name##_operators(),
    for (const OperatorFamily& family : {TENON_OPERATOR_FAMILIES(TENON_LIST_FAMILY)}) {
      for (const Operator& entry : family.operators) all[family.domain][entry.name] = &entry;
    }
#undef TENON_LIST_FAMILY
    return all;
  }();
  return by_domain;
}

}  // namespace

const Operator* find_operator(std::string_view domain, std::string_view name) {
  const auto operators = table().find(domain);
  const bool is_built_in = operators != table().end() && operators->second.contains(name);
  return is_built_in ? operators->second.at(name) : find_custom_operator(domain, name);
}

std::string operator_manual() {
  std::string text =
      format(R"(# ONNX operators

<!-- Generated from src/onnx. To update it, run onnx_tests with TENON_UPDATE_DOCS=1. -->

Each operator below is built from the primitives that `cpu` and `cuda` share, so it works on both. The standard
domain is read at opsets 7 to {}; a model at a later opset gets the newest meaning listed here. Local functions are
expanded. A model with other operators is refused with one error that lists them all.

## Types and shapes

- Every numeric type and `bool` works. 8-bit and 4-bit floats and 4-bit and 2-bit integers stay packed in inputs,
  outputs and files. Strings, complex numbers and maps are refused.
- Sequences and optionals work inside a graph, but cannot be inputs or outputs of the model. If a sequence's length
  is known only at run time, its tensors must share a rank, and reading one waits for the device. Whether an
  optional is empty must be known at build time.
- A tensor's rank must be known at build time. Its extents may follow the inputs' shapes, their values or the data.
- Dynamic extents with the same name are equal. The names `?` and `-1` are not shared.
- An integer input that sets a shape or an axis becomes a shape input, which is read from host memory. A size that
  follows from computed data makes the host wait for the device once.
- An initializer that is also listed as an input is a weight, and cannot be bound.
- In a refittable engine, initializers are weights, except those that decide a shape, an axis or a branch, `int64`
  and `bool` ones, and scalars other than the scales of QuantizeLinear and DequantizeLinear.
- External data must lie in the model's folder. A symbolic link may also lead into the folder that the model's own
  link leads to, as in a Hugging Face cache.

## Custom operators

`tenon::register_operator` (`tenon/custom_operator.h`) adds an operator from a shape rule and a kernel. Register it
before building, and before loading an engine that uses it.

| Member | Runs | Use it for |
|---|---|---|
| `cuda_kernel` | on the engine's stream, inside its CUDA graph | a launch on device memory |
| `cpu_kernel` | on the engine's own buffers | a loop on `cpu` |
| `compute` | on the host, on copies, with a wait | either device, and outputs whose sizes follow the data |

## Limits

| What | Limit |
|---|---|
| Rank of a tensor | {} |
| Elements and bytes of a tensor | must fit in 63 bits |
| Nodes, after functions are expanded | {} |
| Nesting of subgraphs and function calls | {} |
| Length of a sequence, or of a tensor that sets a shape | {} |
| Dense size of a sparse initializer | {} MiB |
)",
             kNewestOpset, kMaxRank, kMaxNodes, kMaxNesting, kMaxUnrolled, kMaxSparseBytes >> 20);
  for (const auto& [domain, operators] : table()) {
    std::string names;
    std::string notes;
    size_t line_start = 0;
    for (const auto& [name, entry] : operators) {
      const bool wraps = names.size() - line_start + name.size() > 110;
      if (!names.empty()) names += wraps ? ",\n" : ", ";
      if (wraps) line_start = names.size();
      names += name;
      if (!entry->note.empty()) notes += format("| {} | {} |\n", name, entry->note);
    }
    text += format("\n## {} ({})\n\n{}.\n", domain.empty() ? "ai.onnx" : domain, operators.size(), names);
    if (!notes.empty()) text += "\n| Operator | Note |\n|---|---|\n" + notes;
  }
  return text;
}

}  // namespace tenon::onnx
