#include "api/profiles.h"

#include <algorithm>

#include "api/reporter.h"

namespace tenon::api {
namespace {

const onnx::ValueInfo& input_named(const onnx::Graph& graph, const std::string& name) {
  const auto input = std::ranges::find(graph.inputs, name, &onnx::ValueInfo::name);
  if (input == graph.inputs.end()) fail_unknown_name(name, "an input of the model", names_of(graph.inputs));
  return *input;
}

void check_order(const std::string& subject, const ShapeRange& range) {
  if (!std::ranges::equal(range.min, range.opt, std::less_equal()) ||
      !std::ranges::equal(range.opt, range.max, std::less_equal())) {
    fail(Status::invalid_argument, "{} needs min <= opt <= max, all of one length; found {}, {} and {}",
         subject, range.min, range.opt, range.max);
  }
}

}  // namespace

void check_profiles(const std::vector<Profile>& profiles, const onnx::Graph& graph) {
  for (size_t index = 0; index < profiles.size(); ++index) {
    for (const auto& [name, range] : profiles[index].shapes) {
      const onnx::ValueInfo& input = input_named(graph, name);
      const std::string subject = format("input '{}' in profile {}", name, index);
      Dims declared(range.opt.size(), -1);
      if (input.shape) {
        declared.clear();
        for (const onnx::Dimension& dimension : *input.shape)
          declared.push_back(std::max<int64_t>(dimension.extent, -1));
      }
      for (const Dims* shape : {&range.min, &range.opt, &range.max}) check_shape(subject, *shape, declared);
      check_order(subject, range);
    }
    for (const auto& [name, range] : profiles[index].values) {
      check_order(format("the values of '{}' in profile {}", input_named(graph, name).name, index), range);
    }
  }
}

void check_shape(std::string_view subject, const Dims& shape, const Dims& declared) {
  if (shape.size() != declared.size()) {
    fail(Status::invalid_argument, "{} has shape {} of rank {}, but the model takes {} of rank {}", subject,
         shape, shape.size(), declared, declared.size());
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 0)
      fail(Status::invalid_argument, "{} has shape {}, whose axis {} is negative", subject, shape, axis);
    if (declared[axis] >= 0 && shape[axis] != declared[axis]) {
      fail(Status::invalid_argument, "{} has shape {}, but the engine takes {}: axis {} must be {}, not {}",
           subject, shape, declared, axis, declared[axis], shape[axis]);
    }
  }
}

void check_range(std::string_view subject, std::string_view part, const Dims& given, const ShapeRange& range,
                 int profile) {
  if (given.size() != range.min.size()) {
    fail(Status::invalid_argument, "{} is {}, but profile {} has a range of another length: {} to {}",
         subject, given, profile, range.min, range.max);
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i] < range.min[i] || given[i] > range.max[i]) {
      fail(Status::invalid_argument,
           "{}: {} {} is {}, outside the range {}..{} of profile {}; choose another profile, or build with a "
           "wider one",
           subject, part, i, given[i], range.min[i], range.max[i], profile);
    }
  }
}

std::string_view axis_name(const onnx::Graph& graph, size_t input, size_t axis) {
  const auto& shape = graph.inputs[input].shape;
  return shape && axis < shape->size() ? std::string_view((*shape)[axis].name) : std::string_view();
}

}  // namespace tenon::api
