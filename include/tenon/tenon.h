#pragma once

// The whole C++ API.
#include "tenon/engine.h"
#include "tenon/tensor_file.h"
