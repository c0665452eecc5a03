#pragma once

#include "arguments.h"
#include "tenon/engine.h"

namespace tenon::cli {

std::vector<std::string> names_of(const Engine& engine, IoMode mode);

/// The tensors at `paths`, and those of --input.
NamedTensors read_inputs(const Arguments& arguments, const std::vector<std::string>& paths,
                         const std::vector<std::string>& input_names);

/// A context with its inputs on the device and memory for its outputs, ready to be enqueued again and again.
class Session {
 public:
  Session(const Engine& engine, int profile, const NamedTensors& inputs);
  Session(const Session&) = delete;

  Context& context() { return context_; }
  void enqueue_and_wait();
  NamedTensors outputs() const;

 private:
  Engine engine_;
  Context context_;
  Stream stream_;
  std::map<std::string, Buffer> outputs_;
};

}  // namespace tenon::cli
