// C functions over the public API, for session.py. Each gives null, or a message about its failure.
#include <algorithm>
#include <chrono>
#include <future>

#include "tenon/tenon.h"

namespace {

using namespace tenon;
using Views = std::map<std::string, TensorView>;

struct Session {
  BuildOptions options{.profiles = {Profile()}};
  std::optional<Engine> engine;
  std::optional<Context> context;
  Views bound;
  Views weights;
  NamedTensors host_inputs;
  std::vector<std::pair<std::string, std::string>> caches;  ///< Past and present.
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

DataType type_named(const char* name) {
  const std::optional<DataType> type = data_type_named(name);
  if (!type) throw Error(Status::invalid_argument, std::string("no type is named ") + name);
  return *type;
}

bool is_input(const Engine& engine, const std::string& name) {
  return engine.binding(name).io_mode == IoMode::input;
}

/// A context with a stream and outputs of its own, which reads the inputs in `bound`.
class Client {
 public:
  Client(const Engine& engine, Views bound)
      : device_(engine.device()),
        context_(engine.create_context()),
        stream_(device_.create_stream()),
        views_(std::move(bound)) {
    for (auto& [name, view] : views_) {
      if (!is_input(engine, name)) view.buffer = device_.allocate(view.buffer.byte_size);
      context_.bind(name, view);
    }
    for (int warm_up = 0; warm_up < 3; ++warm_up) call_ms();
  }

  double call_ms() {
    const auto start = std::chrono::steady_clock::now();
    context_.enqueue(stream_);
    device_.synchronize(stream_);
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }

  void expect_same_bytes(const Views& expected) const {
    for (const auto& [name, view] : views_) {
      if (!std::ranges::equal(device_.download(view).bytes(), device_.download(expected.at(name)).bytes()))
        throw Error(Status::invalid_state, "two contexts disagree on " + name);
    }
  }

 private:
  Device device_;
  Context context_;
  Stream stream_;
  Views views_;
};

}  // namespace

extern "C" {

TENON_API Session* session_create() { return new Session; }

TENON_API void session_destroy(Session* session) { delete session; }

TENON_API const char* session_add_range(Session* session, const char* name, int rank, const int64_t* min,
                                        const int64_t* opt, const int64_t* max) {
  return guarded([&] {
    session->options.profiles[0].shapes[name] = {Dims(min, min + rank), Dims(opt, opt + rank),
                                                 Dims(max, max + rank)};
  });
}

TENON_API const char* session_set_io_type(Session* session, const char* name, const char* type) {
  return guarded([&] { session->options.io_formats[name].type = type_named(type); });
}

TENON_API const char* session_mark_debug(Session* session, const char* name) {
  return guarded([&] { session->options.mark_debug.emplace_back(name); });
}

TENON_API const char* session_build(Session* session, const char* path, const char* backend,
                                    const char* precision, int threads, int refittable) {
  return guarded([&] {
    BuildOptions& options = session->options;
    options.backend = from_string<Backend>(backend);
    options.precision = from_string<Precision>(precision);
    options.threads = threads;
    options.refittable = refittable != 0;
    session->engine = build(Network::from_onnx(path), options);
    session->context = session->engine->create_context();
  });
}

TENON_API const char* session_save(Session* session, const char* path) {
  return guarded([&] { built(session->engine).save(path); });
}

TENON_API const char* session_load(Session* session, const char* path) {
  return guarded([&] {
    session->engine = Engine::load(path);
    session->context = session->engine->create_context();
  });
}

/// Points `json` to an array that lasts until the next call.
TENON_API const char* session_layers(Session* session, const char** json) {
  return guarded([&] {
    thread_local std::string text;
    text.clear();
    for (const LayerInfo& layer : built(session->engine).layers())
      text += (text.empty() ? "" : ",") + layer.to_json();
    text = "[" + text + "]";
    *json = text.c_str();
  });
}

TENON_API const char* session_bind(Session* session, const char* name, const char* type, int rank,
                                   const int64_t* shape, void* data, int64_t bytes) {
  return guarded([&] {
    const Buffer buffer{data, bytes, built(session->engine).device().location()};
    const TensorView& view = session->bound[name] = {type_named(type), Dims(shape, shape + rank), buffer};
    built(session->context).bind(name, view);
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

/// Runs from and to pageable host memory, on the inputs that were bound before the first call.
TENON_API const char* session_run_on_host(Session* session) {
  return guarded([&] {
    const Engine& engine = built(session->engine);
    if (session->host_inputs.empty()) {
      for (const auto& [name, view] : session->bound) {
        if (is_input(engine, name)) session->host_inputs[name] = engine.device().download(view);
      }
    }
    built(session->context).run(session->host_inputs);
  });
}

/// Fills `times_ms` with the latencies of `calls` calls by each of `contexts` threads. All must give the
/// outputs that the session's own context gave.
TENON_API const char* session_run_concurrently(Session* session, int contexts, int calls, double* times_ms) {
  return guarded([&] {
    std::vector<Client> clients;
    clients.reserve(contexts);
    for (int i = 0; i < contexts; ++i) clients.emplace_back(built(session->engine), session->bound);
    std::vector<std::future<void>> threads;
    for (Client& client : clients) {
      threads.push_back(std::async(std::launch::async, [&client, times_ms, calls] {
        std::generate_n(times_ms, calls, [&] { return client.call_ms(); });
      }));
      times_ms += calls;
    }
    for (std::future<void>& thread : threads) thread.get();
    for (const Client& client : clients) client.expect_same_bytes(session->bound);
  });
}

TENON_API const char* session_add_cache(Session* session, const char* past, const char* present) {
  return guarded([&] { session->caches.emplace_back(past, present); });
}

/// Replaces the context with one that has never run.
TENON_API const char* session_renew_context(Session* session, int64_t cache_capacity) {
  return guarded([&] {
    session->context.reset();
    Context& context = session->context.emplace(built(session->engine).create_context());
    for (const auto& [name, view] : session->bound) context.bind(name, view);
    for (const auto& [past, present] : session->caches) context.bind_cache(past, present, cache_capacity);
  });
}

/// Greedy decoding that never waits. `tokens` is device memory with a row for the first token and one for
/// each step's choice.
TENON_API const char* session_decode(Session* session, int steps, std::byte* tokens, CUstream_st* stream) {
  return guarded([&] {
    const Device& device = built(session->engine).device();
    const Buffer& input = session->bound.at("input_ids").buffer;
    const Buffer& choice = session->bound.at("next_token").buffer;
    const auto row = [&](int step) {
      return Buffer{tokens + step * input.byte_size, input.byte_size, input.location};
    };
    Context& context = built(session->context);
    context.reset_cache();
    for (int step = 0; step < steps; ++step) {
      device.copy(input, row(step), stream);
      context.enqueue(stream);
      device.copy(row(step + 1), choice, stream);
    }
  });
}
}
