#pragma once

// The whole C++ API.
#include "tenon/custom_operator.h"
#include "tenon/engine.h"
#include "tenon/tensor_file.h"
