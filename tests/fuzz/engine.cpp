#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstring>

#include "fuzz.h"

namespace {

void write_checksum(std::string& file, size_t offset) {
  const uint64_t checksum = XXH3_64bits(file.data(), offset);
  std::memcpy(&file[offset], &checksum, sizeof checksum);
}

}  // namespace

/// Loads an engine file whose checksums have been put right, so that damage reaches what lies behind them.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace tenon;
  constexpr size_t kHeaderSize = 64;
  std::string file(data, size);
  if (size >= kHeaderSize) {
    write_checksum(file, kHeaderSize - sizeof(uint64_t));
    write_checksum(file, size - sizeof(uint64_t));
  }
  fuzz::allowing_errors(
      [&] { Engine::load(fuzz::file_with(file.data(), size), {.backend = Backend::cpu, .threads = 1}); });
  return 0;
}
