#pragma once

#include "arguments.h"
#include "json.h"
#include "tenon/engine.h"

namespace tenon::cli {

/// Runs the engine, adds each layer's time, floor and memory to `inspect`'s report, and writes that as a
/// page.
void write_page(const Arguments& arguments, const Engine& engine, Json report);

}  // namespace tenon::cli
