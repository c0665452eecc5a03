#include <algorithm>
#include <map>

#include "onnx/operators/families.h"

namespace tenon::onnx {
namespace {

struct Vocabulary {
  std::map<Dims, int64_t> columns;  ///< Of each n-gram.
  int64_t width = 0;
  int64_t shortest = 1;
  int64_t longest = 1;
  int64_t most_skipped = 0;

  void count_in(std::span<const int64_t> tokens, std::span<float> counts) const {
    const int64_t size = std::ssize(tokens);
    for (int64_t step = 1; step - 1 <= std::min(most_skipped, size); ++step) {
      for (int64_t start = 0; start < size; ++start) {
        Dims gram;
        for (int64_t i = start; i < size && std::ssize(gram) < longest; i += step) {
          gram.push_back(tokens[i]);
          // A single token skips nothing, so it counts once.
          if (std::ssize(gram) < shortest || (gram.size() == 1 && step > 1)) continue;
          if (const auto found = columns.find(gram); found != columns.end()) ++counts[found->second];
        }
      }
    }
  }

  Tensor count(const Tensor& rows) const {
    Tensor counts(DataType::float32, {rows.shape()[0], width});
    std::ranges::fill(counts.values<float>(), 0.0F);
    const int64_t length = rows.shape()[1];
    for (int64_t row = 0; row < rows.shape()[0]; ++row) {
      count_in(rows.values<int64_t>().subspan(row * length, length),
               counts.values<float>().subspan(row * width, width));
    }
    return counts;
  }
};

Vocabulary read_vocabulary(const Call& call) {
  if (call.has("pool_strings")) fail(Status::not_supported, "strings are not supported");
  Vocabulary vocabulary{{},
                        0,
                        call.positive("min_gram_length"),
                        call.positive("max_gram_length"),
                        call.integer("max_skip_count")};
  const Dims pool = call.integers("pool_int64s");
  const Dims columns = call.integers("ngram_indexes");
  Dims starts = call.integers("ngram_counts");
  starts.push_back(std::ssize(pool));
  check(starts[0] >= 0 && std::ranges::is_sorted(starts), "ngram_counts must ascend within the pool");
  auto column = columns.begin();
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    for (int64_t start = starts[length - 1]; start + length <= starts[length]; start += length, ++column) {
      check(column != columns.end() && *column >= 0 && *column < INT32_MAX,
            "ngram_indexes must give each n-gram a column");
      vocabulary.columns[{pool.begin() + start, pool.begin() + start + length}] = *column;
      vocabulary.width = std::max(vocabulary.width, *column + 1);
    }
  }
  return vocabulary;
}

Results tf_idf(Call& call) {
  const Expr x = call[0].cast(DataType::int64);
  const Expr rows = x.merge_axes(0, x.rank() - 1);
  const Vocabulary vocabulary = read_vocabulary(call);
  Expr y = call.on_host(
      {rows}, {{DataType::float32, {rows.dim(0), vocabulary.width}}},
      [vocabulary](std::span<const Tensor> inputs) { return std::vector{vocabulary.count(inputs[0])}; })[0];
  const std::string_view mode = call.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") y = minimum(y, 1);
  const std::vector<float> weights = call.reals("weights");
  if (mode != "TF" && !weights.empty())
    y = y * constant(call.builder(), Tensor::of({std::ssize(weights)}, weights));
  return y.split_axis(0, part_of(x.shape(), 0, x.rank() - 1));
}

constexpr Operator kOperators[] = {
    {"TfIdfVectorizer", tf_idf, "Runs on the host. Takes integer tokens only."},
};

}  // namespace

OperatorFamily text_operators() { return {"", kOperators}; }

}  // namespace tenon::onnx
