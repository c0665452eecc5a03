#pragma once

#include <list>

#include "base/format.h"
#include "tenon/tenon.h"
#include "tenon/tenon_c.h"

namespace tenon::c {

/// The only base of every handle, and so at its address: tenon_release() takes any.
struct Handle {
  virtual ~Handle() = default;
};

template <class T>
struct Holder : Handle {
  explicit Holder(T held) : value(std::move(held)) {}
  T value;
};

/// C's view of named tensors, and all that it points to.
class TensorList {
 public:
  TensorList() = default;
  // A copy would point into the original.
  TensorList(TensorList&&) = default;

  void add(std::string name, TensorView view);
  void add(std::string name, const Tensor& tensor) { add(std::move(name), view_of(tensor)); }

  const std::vector<tenon_tensor>& items() const { return items_; }
  int32_t count() const { return static_cast<int32_t>(items_.size()); }

 private:
  std::list<std::pair<std::string, TensorView>> held_;
  std::vector<tenon_tensor> items_;
};

struct Report {
  std::string json;
  std::string text;
  std::shared_ptr<const tenon_report> summary;
};

}  // namespace tenon::c

#define TENON_HANDLE(name, Type)               \
  struct name final : tenon::c::Holder<Type> { \
    using Holder::Holder;                      \
  }
TENON_HANDLE(tenon_network, tenon::Network);
TENON_HANDLE(tenon_timing_cache, tenon::TimingCache);
TENON_HANDLE(tenon_engine, tenon::Engine);
TENON_HANDLE(tenon_context, tenon::Context);
TENON_HANDLE(tenon_refitter, tenon::Refitter);
TENON_HANDLE(tenon_device, tenon::Device);
TENON_HANDLE(tenon_memory, tenon::Buffer);
TENON_HANDLE(tenon_stream, tenon::Stream);
TENON_HANDLE(tenon_event, tenon::Event);
TENON_HANDLE(tenon_logger, tenon::Logger);
TENON_HANDLE(tenon_error_recorder, tenon::ErrorRecorder);
TENON_HANDLE(tenon_debug_listener, tenon::DebugListener);
TENON_HANDLE(tenon_debug_tensor, const tenon::DebugTensor*);
TENON_HANDLE(tenon_tensors, tenon::c::TensorList);
TENON_HANDLE(tenon_report, tenon::c::Report);
#undef TENON_HANDLE

namespace tenon::c {

/// Inside a handler: makes the exception this thread's last error.
tenon_status record_failure() noexcept;

tenon_status guarded(const auto& work) noexcept {
  try {
    work();
    return TENON_OK;
  } catch (...) {
    return record_failure();
  }
}

/// Throws what a callback reported, if anything.
void check(tenon_status status);

/// Runs a callback. One that fails without a message must not be blamed for an earlier error.
void call(const auto& function, const auto&... arguments) {
  tenon_set_last_error(TENON_OK, "a callback failed");
  check(function(arguments...));
}

template <class T>
T& given(T* pointer, std::string_view what) {
  if (pointer == nullptr) fail(Status::invalid_argument, "{} is null", what);
  return *pointer;
}

inline const char* text(const char* string) { return &given(string, "a name or path"); }
auto& value(auto* handle) { return given(handle, "a handle").value; }

template <class T>
auto optional_value(const T* handle) {
  return handle != nullptr ? std::optional(handle->value) : std::nullopt;
}

template <class T>
auto value_or_empty(const T* handle) {
  return handle != nullptr ? handle->value : decltype(handle->value)();
}

template <class T>
std::span<const T> span_of(const T* items, int64_t count) {
  if (count < 0 || (count > 0 && items == nullptr))
    fail(Status::invalid_argument, "an array claims {} items{}", count,
         count > 0 ? " at a null address" : "");
  return {items, static_cast<size_t>(count)};
}

/// Stores what `make` gives.
template <class T>
tenon_status answer(T* result, const auto& make) noexcept {
  return guarded([&] {
    T& place = given(result, "the place for the result");
    place = make();
  });
}

/// Gives a handle to what `make` gives, or null on failure.
template <class T>
tenon_status create(T** handle, const auto& make) noexcept {
  if (handle != nullptr) *handle = nullptr;
  return answer(handle, [&] { return std::make_unique<T>(make()).release(); });
}

/// Calls `user.release` once its last copy is gone, even if this throws. So take it before anything can fail.
std::shared_ptr<void> hold(tenon_user user);

/// As create(), for a handle that keeps a callback: `make` takes what hold() gives.
template <class T>
tenon_status create_holding(tenon_user user, T** handle, const auto& make) noexcept {
  std::shared_ptr<void> held;
  const tenon_status status = guarded([&] { held = hold(user); });
  return status != TENON_OK ? status : create(handle, [&] { return make(held); });
}

template <class Snapshot>
Report report_of(const Snapshot& snapshot) {
  Report report{snapshot.to_json(), snapshot.to_string()};
  if constexpr (requires { snapshot.to_summary(); })
    report.summary = std::make_shared<tenon_report>(report_of(snapshot.to_summary()));
  return report;
}

Dims dims_of(const int64_t* shape, int32_t rank);
Buffer buffer_from(const tenon_buffer& buffer);
TensorView view_from(const tenon_tensor& tensor);
/// Borrows host memory, after checking its size.
Tensor tensor_from(const tenon_tensor& tensor);
NamedTensors tensors_from(const tenon_tensor* tensors, int32_t count);
TensorList list_of(const NamedTensors& tensors);
std::optional<Backend> backend_named(const char* name);

}  // namespace tenon::c
