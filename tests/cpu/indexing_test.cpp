#include <algorithm>
#include <optional>

#include "cpu/harness.h"

namespace tenon::cpu::testing {
namespace {

/// A plain tensor, and an indexed one whose axes follow its axes or random indices.
class Indexing : public KernelTest {
 protected:
  Indexing() {
    const bool may_stray = pick(0, 3) == 0;
    for (int64_t left = pick(1, 3); left > 0; --left) {
      const int source = static_cast<int>(pick(-1, std::ssize(plain_shape) - 1));
      const bool is_new = std::find(sources.begin(), sources.end(), source) == sources.end();
      sources.push_back(is_new ? source : -1);
      indexed_shape.push_back(sources.back() >= 0 ? plain_shape[source] : pick(1, 6));
      if (sources.back() >= 0) continue;
      indices.push_back(make(one_of({DataType::int32, DataType::int64}), plain_shape, Layout::readable));
      if (flip()) indices.back().strides.back() = 0;
      fill(indices.back(), -indexed_shape.back(), indexed_shape.back() - (may_stray ? 0 : 1));
    }
  }

  /// Empty, and noted, if an index is out of range.
  std::optional<Dims> locate(const Dims& index) {
    Dims found;
    auto next = indices.begin();
    for (const int source : sources) {
      const int64_t extent = indexed_shape[found.size()];
      const int64_t coordinate = source >= 0 ? index[source] : static_cast<int64_t>((next++)->at(index));
      has_stray |= coordinate >= extent;
      if (coordinate >= extent) return std::nullopt;
      found.push_back((coordinate + extent) % extent);
    }
    return found;
  }

  std::vector<Array> with_indices(std::vector<Array> inputs) const {
    inputs.insert(inputs.end(), indices.begin(), indices.end());
    return inputs;
  }

  Dims plain_shape = any_shape(1, 400);
  Dims indexed_shape;
  ir::Axes sources;
  std::vector<Array> indices;
  bool has_stray = false;
};

TEST_P(Indexing, Gather) {
  const Array data = make(any_type(), indexed_shape, Layout::readable);
  const Array out =
      make(is_floating(data.type()) ? any_floating_type() : data.type(), plain_shape, Layout::writable);
  const bool has_fault = run(ir::Gather{sources}, with_indices({data}), {out});
  expect_values(out, [&](const Dims& index) {
    const auto found = locate(index);
    return found ? data.at(*found) : 0;
  });
  EXPECT_EQ(has_fault, has_stray);
}

TEST_P(Indexing, Scatter) {
  ir::Scatter op{sources};
  if (flip()) op.combine = one_of({ir::Reduction::sum, ir::Reduction::max});
  const Array out = make(any_type(), indexed_shape, Layout::dense);
  const Array updates = make(out.type(), plain_shape, Layout::readable);
  Array expected = out;
  expected.storage = out.storage.clone();
  for_each_index(plain_shape, [&](const Dims& index) {
    const auto found = locate(index);
    if (!found) return;
    double value = updates.at(index);
    if (op.combine == ir::Reduction::sum) value += expected.at(*found);
    if (op.combine == ir::Reduction::max) value = std::max(value, expected.at(*found));
    expected.set(*found, value);
  });
  EXPECT_EQ(run(op, with_indices({out, updates}), {out}), has_stray);
  expect_values(out, [&](const Dims& index) { return expected.at(index); });
}

INSTANTIATE_TEST_SUITE_P(Seeds, Indexing, ::testing::Range(0, 80));

}  // namespace
}  // namespace tenon::cpu::testing
