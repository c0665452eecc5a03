#include "api/fields_json.h"

namespace tenon {

using api::dump;
using api::json_of;

std::string EngineTensorBinding::to_json() const { return dump(json_of(*this)); }
std::string ExecutionContextDeploymentSnapshot::to_json() const { return dump(json_of(*this)); }
std::string ExecutionContextDeploymentSummary::to_json() const { return dump(json_of(*this)); }
std::string DebugListenerRuntimeSnapshot::to_json() const { return dump(json_of(*this)); }
std::string RefitterDiagnosticSnapshot::to_json() const { return dump(json_of(*this)); }
std::string RefitterDiagnosticSummary::to_json() const { return dump(json_of(*this)); }
std::string OnnxLayerOutputTensorMetadata::to_json() const { return dump(json_of(*this)); }
std::string LayerInfo::to_json() const { return dump(json_of(*this)); }

}  // namespace tenon
