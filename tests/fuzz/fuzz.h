#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "tenon/tenon.h"

namespace tenon::fuzz {

/// An Error is the right answer to bad input. Any other exception ends the program, and so is a finding.
template <class Call>
void allowing_errors(Call call) {
  try {
    call();
  } catch (const Error&) {
  }
}

/// The path of a file in memory, which holds the bytes until the next call.
inline std::string file_with(const void* data, size_t size) {
  static const int descriptor = memfd_create("input", 0);
  if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, data, size, 0) != static_cast<ssize_t>(size))
    std::abort();
  return "/proc/self/fd/" + std::to_string(descriptor);
}

}  // namespace tenon::fuzz
