#pragma once

#include "tenon/binding.h"

namespace tenon::api {

/// Fills in the fields that follow from the type, the shape and the format.
void describe_format(EngineTensorBinding& binding);
/// In vector elements.
Dims strides_of(const EngineTensorBinding& binding, const Dims& shape);

}  // namespace tenon::api
