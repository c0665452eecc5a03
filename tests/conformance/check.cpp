#include "check.h"

#include <algorithm>
#include <filesystem>
#include <protozero/pbf_reader.hpp>
#include <set>

#include "base/format.h"
#include "base/os.h"
#include "tenon/tenon.h"

namespace tenon::conformance {
namespace {

struct DataSet {
  NamedTensors inputs;
  NamedTensors outputs;
};

struct WrongAnswer : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Read from the file, so that Tenon has no say in which cases count.
bool has_only_numeric_tensors(const std::string& model_path) {
  enum Field { kGraph = 7, kInput = 11, kOutput = 12, kType = 2, kTensorType = 1, kElementType = 1 };
  enum Element { kString = 8, kComplex64 = 14, kComplex128 = 15 };
  const auto descend = [](protozero::pbf_reader& reader, Field field) {
    if (!reader.next(field)) return false;
    reader = reader.get_message();
    return true;
  };
  const os::MappedFile file = os::map_file(model_path);
  protozero::pbf_reader graph(file.text().data(), file.text().size());
  descend(graph, kGraph);
  while (graph.next()) {
    if (graph.tag() != kInput && graph.tag() != kOutput) {
      graph.skip();
      continue;
    }
    protozero::pbf_reader type = graph.get_message();
    if (!descend(type, kType) || !descend(type, kTensorType) || !type.next(kElementType)) return false;
    const int element = type.get_enum();
    if (element == kString || element == kComplex64 || element == kComplex128) return false;
  }
  return true;
}

std::vector<DataSet> load_data_sets(const std::string& folder, const Network& network) {
  std::vector<DataSet> sets;
  for (;;) {
    const std::string path = tenon::format("{}/test_data_set_{}", folder, sets.size());
    if (!std::filesystem::exists(path)) break;
    sets.push_back({load_tensor_folder(path, "input", network.input_names()),
                    load_tensor_folder(path, "output", network.output_names())});
    if (sets.back().outputs.empty()) throw std::runtime_error(path + " holds no output");
  }
  if (sets.empty()) throw std::runtime_error("there is no test_data_set_0");
  return sets;
}

/// The first point seen is the optimum: unlike a mean, it is sure to suit the model.
void widen(std::map<std::string, ShapeRange>& ranges, const std::string& name, const Dims& point) {
  ShapeRange& range = ranges.try_emplace(name, ShapeRange{point, point, point}).first->second;
  for (size_t i = 0; i < point.size(); ++i) {
    range.min.at(i) = std::min(range.min.at(i), point[i]);
    range.max.at(i) = std::max(range.max.at(i), point[i]);
  }
}

Profile spanning_profile(const Engine& engine, const std::vector<DataSet>& sets) {
  Profile profile;
  for (const DataSet& set : sets) {
    for (const auto& [name, tensor] : set.inputs) {
      const EngineTensorBinding binding = engine.binding(name);
      if (std::ranges::count(binding.engine_shape, -1) > 0) widen(profile.shapes, name, tensor.shape());
      if (binding.is_shape_inference_io && tensor.type() == DataType::int64) {
        widen(profile.values, name, Dims(tensor.values<int64_t>().begin(), tensor.values<int64_t>().end()));
      }
    }
  }
  return profile;
}

/// Gives the names of the tensors that now belong to caches.
std::set<std::string> bind_caches(Context& context, const NamedTensors& inputs, int64_t capacity) {
  constexpr std::string_view kPast = "past_key_values";
  std::set<std::string> names;
  for (const auto& [past, tensor] : inputs) {
    if (capacity <= 0 || !past.starts_with(kPast)) continue;
    const std::string present = "present" + past.substr(kPast.size());
    context.bind_cache(past, present, capacity);
    names.insert({past, present});
  }
  return names;
}

/// The engines of one case. `stage_` says how far it got when something throws.
class Checker {
 public:
  Checker(const Settings& settings, const std::string& engine_path)
      : settings_(settings), engine_path_(engine_path) {}

  void check(const std::string& folder) {
    const Network network = Network::from_onnx(folder + "/model.onnx");
    if (settings_.build.backend == Backend::tensorrt) return check_bounded_only(network, folder);
    const Engine unbounded = build(network, settings_.build);
    has_built_ = true;
    sets_ = load_data_sets(folder, network);
    check_engine(unbounded, "");

    BuildOptions bounded = settings_.build;
    const Profile& profile = bounded.profiles.emplace_back(spanning_profile(unbounded, sets_));
    if (profile.shapes.empty() && profile.values.empty()) return;
    stage_ = "with a profile: ";
    check_engine(build(network, bounded), stage_);
  }

  const std::string& stage() const { return stage_; }
  bool has_built() const { return has_built_; }

 private:
  /// TensorRT cannot build without ranges.
  void check_bounded_only(const Network& network, const std::string& folder) {
    BuildOptions bounded = settings_.build;
    bounded.profiles = {conformance::spanning_profile(folder)};
    const Engine engine = build(network, bounded);
    has_built_ = true;
    sets_ = load_data_sets(folder, network);
    check_engine(engine, "");
  }

  void check_engine(const Engine& engine, std::string label) {
    run_all(engine, label);
    stage_ = label += "saved and loaded: ";
    engine.save(engine_path_);
    run_all(Engine::load(engine_path_), label);
  }

  /// Ends on the first data set again, which then meets whatever the others left behind.
  void run_all(const Engine& engine, const std::string& label) {
    Context context = engine.create_context();
    const std::set<std::string> cached = bind_caches(context, sets_[0].inputs, settings_.cache_capacity);
    for (size_t turn = 0; turn <= sets_.size(); ++turn) {
      const size_t index = turn % sets_.size();
      stage_ = tenon::format("{}data set {}{}: ", label, index, turn == index ? "" : " again");
      if (index == 0) context.reset_cache();
      NamedTensors inputs = sets_[index].inputs;
      std::erase_if(inputs, [&](const auto& input) { return cached.contains(input.first); });
      const NamedTensors outputs = context.run(inputs);
      for (const auto& [name, expected] : sets_[index].outputs) {
        if (cached.contains(name)) continue;
        const std::string fault = difference(outputs.at(name), expected, settings_);
        if (!fault.empty()) throw WrongAnswer(tenon::format("'{}' {}", name, fault));
      }
    }
  }

  const Settings& settings_;
  const std::string& engine_path_;
  std::vector<DataSet> sets_;
  std::string stage_;
  bool has_built_ = false;
};

}  // namespace

Profile spanning_profile(const std::string& folder) {
  const Network network = Network::from_onnx(folder + "/model.onnx");
  const Engine engine = build(network, {.backend = Backend::cpu, .threads = 1});
  return spanning_profile(engine, load_data_sets(folder, network));
}

Verdict check(const std::string& folder, const Settings& settings, const std::string& engine_path) {
  Checker checker(settings, engine_path);
  const auto verdict = [&](Outcome outcome, const std::exception& cause) {
    return Verdict{outcome, checker.stage() + cause.what()};
  };
  try {
    if (!has_only_numeric_tensors(folder + "/model.onnx")) return {Outcome::skipped, {}};
    checker.check(folder);
    return {};
  } catch (const WrongAnswer& wrong) {
    return verdict(Outcome::wrong, wrong);
  } catch (const Error& error) {
    const bool is_refusal = error.status() == Status::not_supported && !checker.has_built();
    return verdict(is_refusal ? Outcome::refused : Outcome::error, error);
  } catch (const std::exception& error) {
    return verdict(Outcome::error, error);
  }
}

}  // namespace tenon::conformance
