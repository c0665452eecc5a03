#include "tensorrt/builder.h"

#include <algorithm>
#include <filesystem>
#include <thread>

#include "base/format.h"
#include "base/os.h"
#include "tensorrt/library.h"
#include "tensorrt/network.h"

namespace tenon::tensorrt {
namespace {

std::string_view view_of(const nv::IHostMemory& memory) {
  return {static_cast<const char*>(memory.data()), memory.size()};
}

/// Passes on the steps that TensorRT reports on the building thread. Its other threads only learn of a
/// cancellation.
class Monitor final : public line::ProgressMonitor {
 public:
  explicit Monitor(const Progress& progress) : progress_(progress) {}

  void tell(std::string_view phase, size_t done, size_t total) const {
    if (progress_) progress_(phase, done, total);
  }
  void throw_if_cancelled() const {
    if (cancellation_) std::rethrow_exception(cancellation_);
  }

  void phaseStart(const char* phase, const char* /*parent*/, int32_t steps) noexcept override {
    if (std::this_thread::get_id() == thread_) steps_[phase] = steps;
  }
  bool stepComplete(const char* phase, int32_t step) noexcept override {
    if (std::this_thread::get_id() != thread_ || is_cancelled_) return !is_cancelled_;
    try {
      tell(phase, step + 1, std::max(steps_[phase], step + 1));
    } catch (...) {
      cancellation_ = std::current_exception();
      is_cancelled_ = true;
    }
    return !is_cancelled_;
  }
  void phaseFinish(const char* /*phase*/) noexcept override {}

 private:
  const Progress& progress_;
  const std::thread::id thread_ = std::this_thread::get_id();
  std::map<std::string, int32_t> steps_;
  std::exception_ptr cancellation_;
  std::atomic<bool> is_cancelled_ = false;
};

/// Fills in one input's part of a profile.
void set_ranges(nv::IOptimizationProfile& target, const Profile& profile, size_t number,
                const nv::ITensor& input, const Errors& errors) {
  const char* name = input.getName();
  const auto set_bounds = [&](const ShapeRange& range, const auto& set) {
    using enum nv::OptProfileSelector;
    errors.check(set(kMIN, range.min) && set(kOPT, range.opt) && set(kMAX, range.max),
                 format("take the range of input '{}' in profile {}", name, number),
                 Status::invalid_argument);
  };
  const Dims shape = line::from_nv(input.getDimensions()).value_or(Dims());
  if (const auto range = profile.shapes.find(name); range != profile.shapes.end()) {
    set_bounds(range->second, [&](nv::OptProfileSelector bound, const Dims& dims) {
      return target.setDimensions(name, bound, line::to_nv(dims));
    });
  } else if (std::ranges::count(shape, -1) > 0) {
    fail(Status::not_supported,
         "input '{}' has the dynamic shape {}, and TensorRT needs its range; give it in profile {} "
         "(--min-shapes, --opt-shapes, --max-shapes)",
         name, shape, number);
  }
  if (!input.isShapeTensor()) return;
  const auto range = profile.values.find(name);
  if (range == profile.values.end()) {
    fail(Status::not_supported,
         "the values of input '{}' set a shape, and TensorRT needs their range; give it in profile {} "
         "(--min-values, --opt-values, --max-values)",
         name, number);
  }
  set_bounds(range->second, [&](nv::OptProfileSelector bound, const Dims& values) {
    return line::set_values(target, name, bound, values);
  });
}

void add_profiles(nv::IBuilderConfig& config, const ParsedNetwork& parsed,
                  const std::vector<Profile>& profiles, const Errors& errors) {
  for (size_t number = 0; number < profiles.size(); ++number) {
    nv::IOptimizationProfile* profile = parsed.builder().createOptimizationProfile();  // The builder owns it.
    errors.check(profile != nullptr, "create a profile");
    for (int32_t index = 0; index < parsed.network().getNbInputs(); ++index)
      set_ranges(*profile, profiles[number], number, *parsed.network().getInput(index), errors);
    errors.check(config.addOptimizationProfile(profile) >= 0, format("take profile {}", number),
                 Status::invalid_argument);
  }
}

void mark_tensors(const ParsedNetwork& parsed, const BuildOptions& options, const Errors& errors) {
  const auto tensor_named = [&](const std::string& name) -> nv::ITensor& {
    nv::ITensor* tensor = parsed.find(name);
    if (tensor == nullptr) fail(Status::not_found, "TensorRT's network has no tensor '{}'", name);
    return *tensor;
  };
  for (const auto& [name, io] : options.io_formats) {
    to_string(io.format);  // Refuses a number that is no format.
    tensor_named(name).setAllowedFormats(1U << static_cast<int>(io.format));
  }
  for (const std::string& name : options.mark_debug) {
    errors.check(line::mark_debug(parsed.network(), tensor_named(name)),
                 format("mark '{}' for debugging", name), Status::not_supported);
  }
}

}  // namespace

std::string build_plan(const PreparedModel& model, const BuildOptions& options, Target target) {
  Errors errors;
  const Errors::Scope scope(errors, &options.logger);
  library::load_plugins(options.plugins);
  Monitor monitor(options.progress);
  monitor.tell("parsing", 0, 1);
  // Declared first, since it must outlive the builder.
  std::unique_ptr<line::TimingCache> timings;
  const ParsedNetwork parsed(model, options.precision, errors);
  parsed.expect_parsed();
  monitor.tell("parsing", 1, 1);
  errors.clear();

  parsed.network().setName((options.name.empty() ? model.model.graph.name : options.name).c_str());
  mark_tensors(parsed, options, errors);
  const auto config = errors.own(parsed.builder().createBuilderConfig(), "create a builder's settings");
  config->setProfilingVerbosity(nv::ProfilingVerbosity::kDETAILED);
  line::configure(*config, parsed.network(), options);
  if (target == Target::current_gpu) errors.check(line::target_current_gpu(*config), "build for this GPU");
  line::set_monitor(*config, monitor);
  add_profiles(*config, parsed, options.profiles, errors);

  const std::string& cache_path = options.tensorrt_timing_cache;
  if (!cache_path.empty()) {
    const os::MappedFile file =
        std::filesystem::exists(cache_path) ? os::map_file(cache_path) : os::MappedFile();
    timings = errors.own(
        line::attach_timing_cache(*config, file.text()),
        format("use the timing cache '{}', which must be from this release and kind of GPU", cache_path),
        Status::invalid_argument);
  }

  const std::unique_ptr<nv::IHostMemory> plan(
      parsed.builder().buildSerializedNetwork(parsed.network(), *config));
  monitor.throw_if_cancelled();
  errors.check(plan != nullptr, "build the model");
  if (timings)
    os::write_file(cache_path, view_of(*errors.own(timings->serialize(), "save the timing cache")));
  return std::string(view_of(*plan));
}

}  // namespace tenon::tensorrt
