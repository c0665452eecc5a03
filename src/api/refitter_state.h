#pragma once

#include "api/engine_state.h"
#include "tenon/refitter.h"

namespace tenon::api {

/// The state behind a Refitter, whose handles hold `mutex` around every call.
struct RefitterState {
  explicit RefitterState(std::shared_ptr<EngineState> owner);

  /// If `stage` throws, the next refit is refused too, unless `source` is staged again with success.
  void attempt(const std::string& source, const std::function<void()>& stage);
  void stage(const std::string& name, TensorView values);
  void stage_model(const onnx::Model& other);
  void stage_file(const std::string& path);
  void stage_range(const std::string& tensor_name, float min, float max);
  void refit();

  /// The initializer of a refittable weight, which gives its type and shape.
  const Tensor& declared(const std::string& name) const;
  std::vector<std::string> missing() const;
  RefitterDiagnosticSnapshot snapshot() const;

  const std::shared_ptr<EngineState> engine;
  /// Recursive, so that a logger can take a snapshot.
  std::recursive_mutex mutex;
  Reporter reporter;
  int max_threads;
  bool validates = true;

 private:
  const std::set<std::string> refittable_;
  std::map<std::string, const Tensor*> initializers_;
  std::vector<backend::RangedTensor> ranged_;
  std::map<std::string, TensorView> staged_;
  std::map<std::string, Error> refusals_;
};

}  // namespace tenon::api
