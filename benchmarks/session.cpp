// C functions over the public API, for session.py. Each gives null, or a message about its failure.
#include "tenon/tenon.h"

namespace {

using namespace tenon;

struct Session {
  Profile profile;
  std::optional<Engine> engine;
  std::optional<Context> context;
  std::map<std::string, TensorView> weights;
};

template <class T>
T& built(std::optional<T>& part) {
  if (!part) throw Error(Status::invalid_state, "the engine is not built");
  return *part;
}

template <class Function>
const char* guarded(const Function& function) {
  thread_local std::string message;
  try {
    function();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace

extern "C" {

TENON_API Session* session_create() { return new Session; }

TENON_API void session_destroy(Session* session) { delete session; }

TENON_API const char* session_add_range(Session* session, const char* name, int rank, const int64_t* min,
                                        const int64_t* opt, const int64_t* max) {
  return guarded([&] {
    session->profile.shapes[name] = {Dims(min, min + rank), Dims(opt, opt + rank), Dims(max, max + rank)};
  });
}

TENON_API const char* session_build(Session* session, const char* path, const char* backend,
                                    const char* precision, int threads, int refittable) {
  return guarded([&] {
    session->engine = build(Network::from_onnx(path), {.backend = from_string<Backend>(backend),
                                                       .precision = from_string<Precision>(precision),
                                                       .profiles = {session->profile},
                                                       .threads = threads,
                                                       .refittable = refittable != 0});
    session->context = session->engine->create_context();
  });
}

TENON_API const char* session_bind(Session* session, const char* name, const char* type, int rank,
                                   const int64_t* shape, void* data, int64_t bytes) {
  return guarded([&] {
    const std::optional<DataType> named = data_type_named(type);
    if (!named) throw Error(Status::invalid_argument, std::string("no type is named ") + type);
    const Buffer buffer{data, bytes, built(session->engine).device().location()};
    built(session->context).bind(name, TensorView{*named, Dims(shape, shape + rank), buffer});
  });
}

TENON_API const char* session_enqueue(Session* session, CUstream_st* stream) {
  return guarded([&] { built(session->context).enqueue(stream); });
}

TENON_API const char* session_synchronize(Session* session) {
  return guarded([&] { built(session->context).synchronize(); });
}

TENON_API const char* session_snapshot(Session* session) {
  return guarded([&] { built(session->context).deployment_snapshot(); });
}

/// Puts a copy of every weight in device memory, for session_refit().
TENON_API const char* session_copy_weights(Session* session) {
  return guarded([&] {
    const Engine& engine = built(session->engine);
    const Refitter refitter = engine.create_refitter();
    for (const std::string& name : refitter.diagnostic_snapshot().all_named_weights) {
      session->weights[name] = engine.device().upload(refitter.weights(name));
    }
  });
}

TENON_API const char* session_refit(Session* session) {
  return guarded([&] {
    Refitter refitter = built(session->engine).create_refitter();
    for (const auto& [name, values] : session->weights) refitter.set_weights(name, values);
    refitter.refit();
  });
}
}
