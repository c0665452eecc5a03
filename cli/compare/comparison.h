#pragma once

#include "compare/deviation.h"
#include "tenon/engine.h"

namespace tenon::cli {

/// One set of inputs, and what they should give.
struct Case {
  std::string name;
  NamedTensors inputs;
  /// The outputs to compare. If they come from a file, they may include inner tensors.
  NamedTensors expected;
};

/// A model, the setting under test and the reference setting.
struct Comparison {
  Network network;
  BuildOptions tested;
  BuildOptions reference;
  int profile = 0;
  double tolerance = 0;
  TimingCache timings;

  /// A variant for a search, built in silence.
  Engine build_trial(const Network& variant, BuildOptions options) const;
  bool has_two_settings() const {
    return tested.backend != reference.backend || tested.precision != reference.precision;
  }
  /// Integers must be exact.
  bool departs(const Deviation& deviation) const {
    return deviation.exceeds(deviation.is_floating ? tolerance : 0);
  }
  bool any_departs(const NamedTensors& found, const NamedTensors& expected) const;
  /// The handler hears the marked tensors, and with `hears_unfused` all that survive fusion.
  NamedTensors run(const Engine& engine, const NamedTensors& inputs,
                   const DebugListener::Handler& handler = nullptr, bool hears_unfused = false) const;
};

struct Departure {
  std::string tensor;
  std::string node;
  Deviation deviation;
  /// How often a loop had made the tensor before.
  int64_t iteration = 0;
};

struct Finding {
  std::optional<Departure> first;
  /// The outputs agree once the layer's inner tensors are watched, so `first` is only its result.
  bool is_hidden_by_looking = false;
};

/// The first floating tensor to depart; with `prefers_overflow`, the first to overflow if any does.
Finding locate(const Comparison& comparison, const Engine& tested, const Case& failing,
               bool prefers_overflow);

struct Reduction {
  Network network;
  NamedTensors inputs;
  NamedTensors expected;
  bool is_minimal = true;  ///< No single node can go. False if the search gave up first.
};

/// The fewest nodes that, fed the reference's values, fail in the way of `failure`.
Reduction reduce(const Comparison& comparison, const Case& failing, const Deviation& failure,
                 const std::string& suspect_node);

struct Fix {
  std::vector<std::string> pins;  ///< With those that the tested setting has already.
  bool is_minimal = true;
};

/// Nodes to keep in float32 so that every case agrees.
Fix find_fix(const Comparison& comparison, const std::vector<Case>& cases, const std::string& suspect_node);

}  // namespace tenon::cli
