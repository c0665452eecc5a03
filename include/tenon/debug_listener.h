#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tenon/enums.h"
#include "tenon/error.h"
#include "tenon/tensor.h"

namespace tenon {
namespace api {
class ListenerState;
}

struct TensorStatistics {
  /// Over the finite values; NaN if there is none.
  double min = 0;
  double max = 0;
  double mean = 0;
  int64_t nan_count = 0;
  int64_t infinity_count = 0;
};

TENON_API TensorStatistics statistics_of(const Tensor& tensor);
/// The elements of a tensor of any type, in row-major order.
TENON_API std::vector<double> to_doubles(const Tensor& tensor);

/// A tensor that an engine has just computed. Valid only during the handler's call.
class DebugTensor {
 public:
  DebugTensor(std::string name, DataType data_type, Location location, Dims shape,
              const std::function<Tensor()>& read)
      : name(std::move(name)),
        data_type(data_type),
        location(location),
        shape(std::move(shape)),
        read_(read) {}
  DebugTensor(const DebugTensor&) = delete;

  /// An owned host copy, which may outlive the call.
  Tensor values() const { return read_(); }
  TensorStatistics statistics() const { return statistics_of(values()); }

  const std::string name;
  const DataType data_type;
  const Location location;
  const Dims shape;

 private:
  const std::function<Tensor()>& read_;
};

struct TENON_API DebugListenerRuntimeSnapshot {
  std::optional<std::string> line;
  int64_t owner_id = 0;
  bool is_attached = false;
  int64_t attach_count = 0;
  int64_t detach_count = 0;
  int64_t invocation_count = 0;
  int64_t failure_count = 0;
  int64_t in_flight_callback_count = 0;
  int64_t max_in_flight_callback_count = 0;
  bool last_callback_succeeded = false;
  Status last_status = Status::ok;
  std::string diagnostic;
  /// Of the last tensor.
  std::optional<std::string> tensor_name;
  std::optional<DataType> data_type;
  std::optional<Location> location;
  std::optional<Dims> shape_dimensions;

  /// At least one call from an engine succeeded.
  bool real_callback_runtime() const;
  /// That, and no call failed, and none is in flight.
  bool is_real_callback_runtime_proof() const;
  std::string_view runtime_evidence_kind() const;
  static constexpr bool borrowed_pointer_exposed = false;

  std::string to_string() const;
  std::string to_json() const;
};

/// Receives marked tensors from the contexts that it is set on, on their enqueuing threads and so possibly on
/// several at once. What the handler throws is counted and goes no further.
class TENON_API DebugListener {
 public:
  using Handler = std::function<void(const DebugTensor&)>;
  explicit DebugListener(Handler handler);

  /// Leaves every context, and waits for calls in flight on other threads. Safe inside the handler.
  void detach() const;
  DebugListenerRuntimeSnapshot runtime_snapshot() const;

 private:
  friend class Context;
  std::shared_ptr<api::ListenerState> state_;
};

}  // namespace tenon
