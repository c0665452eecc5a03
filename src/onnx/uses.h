#pragma once

#include <vector>

namespace tenon::onnx {

/// Tracks what each ONNX tensor is computed from, to tell which ones decide shapes and which are computed
/// with. Tensors are numbered as they are added, so sources come first.
class Uses {
 public:
  /// A tensor whose values follow from those of `sources`.
  int add(std::vector<int> sources = {}) {
    tensors_.push_back({std::move(sources)});
    return static_cast<int>(tensors_.size()) - 1;
  }
  /// `is_read_back`: the engine computes the values and then waits for them, so its sources are ordinary.
  void mark_shape(int tensor, bool is_read_back) {
    tensors_[tensor].is_shape = true;
    if (is_read_back) tensors_[tensor].is_read_back = tensors_[tensor].is_execution = true;
  }
  void mark_execution(int tensor) { tensors_[tensor].is_execution = true; }

  /// Passes the marks on to the sources. Call it once all are made.
  void propagate() {
    for (auto tensor = tensors_.rbegin(); tensor != tensors_.rend(); ++tensor) {
      for (const int source : tensor->sources) {
        tensors_[source].is_shape |= tensor->is_shape && !tensor->is_read_back;
        tensors_[source].is_execution |= tensor->is_execution;
      }
    }
  }
  bool is_shape(int tensor) const { return tensors_[tensor].is_shape; }
  bool is_execution(int tensor) const { return tensors_[tensor].is_execution; }

 private:
  struct Entry {
    std::vector<int> sources;
    bool is_shape = false;
    bool is_execution = false;
    bool is_read_back = false;
  };
  std::vector<Entry> tensors_;
};

}  // namespace tenon::onnx
