#pragma once

#include "arguments.h"
#include "tenon/engine.h"

namespace tenon::cli {

using Shapes = std::map<std::string, Dims>;

std::vector<std::string> names_of(const Engine& engine, IoMode mode);
Shapes shapes_of(const NamedTensors& tensors);

bool has_given_inputs(const Arguments& arguments);
/// An archive, or a folder of PREFIX_N.pb.
NamedTensors read_tensors(const std::string& path, const std::string& prefix,
                          const std::vector<std::string>& names);
/// The tensors at `paths`, and those of --input.
NamedTensors read_inputs(const Arguments& arguments, const std::vector<std::string>& paths,
                         const std::vector<std::string>& input_names);

/// A context with its inputs on the device and memory for its outputs, ready to be enqueued again and again.
class Session {
 public:
  Session(const Engine& engine, int profile, const NamedTensors& inputs);
  Session(const Session&) = delete;

  Context& context() { return context_; }
  const Stream& stream() const { return stream_; }
  void enqueue_and_wait();
  /// These two queue copies from and to pinned memory. On the CPU there are none.
  void upload_inputs();
  void download_outputs();
  NamedTensors outputs() const;

 private:
  Engine engine_;
  Context context_;
  Stream stream_;
  struct Mirrored {
    Buffer device;
    Buffer pinned;
  };
  std::vector<Mirrored> inputs_;
  std::map<std::string, Mirrored> outputs_;
};

}  // namespace tenon::cli
