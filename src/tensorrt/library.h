#pragma once

#include "tensorrt/errors.h"

/// The user's TensorRT. Nothing links to it: each part is loaded when first needed, and is then
/// `dependency_missing` if it is absent.
namespace tenon::tensorrt::library {

/// As in "10.16.0".
std::string version();

/// Each object reports to `errors`.
std::unique_ptr<nv::IBuilder> create_builder(Errors& errors);
std::unique_ptr<nv::IRuntime> create_runtime(Errors& errors);
std::unique_ptr<nv::IRefitter> create_refitter(nv::ICudaEngine& engine, Errors& errors);
std::unique_ptr<nvonnxparser::IParser> create_parser(nv::INetworkDefinition& network, Errors& errors);
/// For line::refit_from_model().
void* parser_refitter_factory();

/// Registers the standard plugins if they are installed, and then those in `paths`, for good.
void load_plugins(const std::vector<std::string>& paths);

}  // namespace tenon::tensorrt::library
