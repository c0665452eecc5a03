#include "c/handles.h"
#include "c/json.h"

using namespace tenon;
using namespace tenon::c;

namespace {

template <class Options>
Options options_from(const char* json, const tenon_hooks* hooks) {
  auto options = from_json<Options>(json);
  if (hooks == nullptr) return options;
  options.logger = value_or_empty(hooks->logger);
  options.error_recorder = optional_value(hooks->error_recorder);
  if (hooks->progress != nullptr) {
    options.progress = [hooks](std::string_view phase, size_t done, size_t total) {
      call(hooks->progress, hooks->progress_data, std::string(phase).c_str(), done, total);
    };
  }
  return options;
}

}  // namespace

tenon_status tenon_timing_cache_open(const char* path, tenon_timing_cache** cache) {
  return create(cache, [&] { return path != nullptr ? TimingCache::load(path) : TimingCache(); });
}

tenon_status tenon_timing_cache_save(const tenon_timing_cache* cache, const char* path) {
  return guarded([&] { value(cache).save(text(path)); });
}

tenon_status tenon_build(const tenon_network* network, const char* options, const tenon_hooks* hooks,
                         tenon_engine** engine) {
  return create(engine, [&] {
    return build(value(network), options_from<BuildOptions>(options, hooks),
                 value_or_empty(hooks != nullptr ? hooks->timing_cache : nullptr));
  });
}

tenon_status tenon_build_plan(const tenon_network* network, const char* options, const tenon_hooks* hooks,
                              const char* path) {
  return guarded([&] { build_plan(value(network), options_from<BuildOptions>(options, hooks), text(path)); });
}

tenon_status tenon_engine_load(const char* path, const char* options, const tenon_hooks* hooks,
                               tenon_engine** engine) {
  return create(engine, [&] { return Engine::load(text(path), options_from<LoadOptions>(options, hooks)); });
}

tenon_status tenon_engine_save(const tenon_engine* engine, const char* path) {
  return guarded([&] { value(engine).save(text(path)); });
}

tenon_status tenon_engine_describe(const tenon_engine* engine, tenon_report** report) {
  return create(report, [&] { return Report{description_of(value(engine))}; });
}

tenon_status tenon_engine_layers(const tenon_engine* engine, tenon_report** layers) {
  return create(layers, [&] { return Report{json_text(value(engine).layers())}; });
}

tenon_status tenon_engine_set_name(tenon_engine* engine, const char* name) {
  return guarded([&] { value(engine).set_name(text(name)); });
}

tenon_status tenon_engine_device(const tenon_engine* engine, tenon_device** device) {
  return create(device, [&] { return value(engine).device(); });
}

tenon_status tenon_engine_tensors(const tenon_engine* engine, int32_t io_mode, tenon_tensors** tensors) {
  return create(tensors, [&] {
    if (io_mode != TENON_INPUT && io_mode != TENON_OUTPUT)
      fail(Status::invalid_argument, "{} is neither TENON_INPUT nor TENON_OUTPUT", io_mode);
    TensorList list;
    for (const EngineTensorBinding& binding : value(engine).bindings()) {
      if (static_cast<int32_t>(binding.io_mode) == io_mode)
        list.add(binding.name,
                 TensorView{binding.data_type, binding.engine_shape, {.location = binding.location}});
    }
    return list;
  });
}

tenon_status tenon_engine_binding(const tenon_engine* engine, const char* name, int32_t profile,
                                  tenon_report** snapshot) {
  return create(snapshot, [&] { return report_of(value(engine).binding(text(name), profile)); });
}

tenon_status tenon_engine_binding_at(const tenon_engine* engine, int32_t index, int32_t profile,
                                     tenon_report** snapshot) {
  return create(snapshot, [&] { return report_of(value(engine).binding(index, profile)); });
}

tenon_status tenon_binding_create(const char* json, tenon_report** binding) {
  return create(binding, [&] { return report_of(from_json<EngineTensorBinding>(json)); });
}

tenon_status tenon_binding_estimate_byte_size(const char* json, const int64_t* shape, int32_t rank,
                                              int64_t* bytes) {
  return answer(
      bytes, [&] { return from_json<EngineTensorBinding>(json).estimate_byte_size(dims_of(shape, rank)); });
}

tenon_status tenon_engine_generate_inputs(const tenon_engine* engine, const tenon_tensor* shapes,
                                          int32_t count, int32_t profile, tenon_tensors** inputs) {
  return create(inputs, [&] {
    std::map<std::string, Dims> named;
    for (const tenon_tensor& each : span_of(shapes, count))
      named[text(each.name)] = dims_of(each.shape, each.rank);
    return list_of(value(engine).generate_inputs(named, profile));
  });
}

tenon_status tenon_engine_create_context(const tenon_engine* engine, const char* options,
                                         tenon_context** context) {
  return create(context, [&] {
    return value(engine).create_context(options != nullptr ? std::optional(from_json<RuntimeConfig>(options))
                                                           : std::nullopt);
  });
}

tenon_status tenon_engine_create_refitter(const tenon_engine* engine, tenon_refitter** refitter) {
  return create(refitter, [&] { return value(engine).create_refitter(); });
}
