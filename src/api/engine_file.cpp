#include "api/engine_file.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <bit>
#include <cstring>

#include "api/buffer_checks.h"
#include "api/engine_settings.h"
#include "backend/plan_file.h"
#include "base/format.h"
#include "base/os.h"
#include "onnx/read.h"
#include "onnx/write.h"

namespace tenon::api {
namespace {

using Bytes = std::span<const std::byte>;

constexpr std::string_view kMagic = "\x89TENON\r\n";
constexpr std::string_view kTimingMagic = "\x89TIMING1";
constexpr uint64_t kFormatVersion = 1;
constexpr int64_t kWeightAlignment = 4096;

/// The first three fields keep their places in every version, so that a newer file is told from a damaged
/// one.
struct Header {
  std::array<char, 8> magic{};
  uint64_t version = kFormatVersion;
  uint64_t inverted_version = ~kFormatVersion;
  uint64_t settings_size = 0;
  uint64_t graph_size = 0;
  uint64_t weights_size = 0;
  uint64_t reserved = 0;
  uint64_t checksum = 0;  ///< Of the fields before it.

  uint64_t computed_checksum() const { return XXH3_64bits(this, offsetof(Header, checksum)); }
  uint64_t weights_offset() const {
    return round_up(sizeof(Header) + settings_size + graph_size, kWeightAlignment);
  }
  uint64_t file_size() const { return weights_offset() + weights_size + sizeof checksum; }
};
static_assert(sizeof(Header) == 64 && std::endian::native == std::endian::little);

/// Ends the file with the checksum of all that came before.
class ChecksummedFile {
 public:
  explicit ChecksummedFile(const std::string& path) : file_(path) { XXH3_64bits_reset(&hash_); }

  void write(Bytes bytes) {
    XXH3_64bits_update(&hash_, bytes.data(), bytes.size());
    file_.write(bytes);
  }
  void pad_to(uint64_t offset) { write(std::vector<std::byte>(offset - file_.size())); }
  void commit() {
    const uint64_t checksum = XXH3_64bits_digest(&hash_);
    file_.write(std::as_bytes(std::span(&checksum, 1)));
    file_.commit();
  }

 private:
  XXH3_state_t hash_{};
  os::AtomicFile file_;
};

/// Piece by piece, so that the file is never resident as a whole.
uint64_t checksum_of(Bytes mapped) {
  constexpr size_t kPiece = size_t{8} << 20;
  XXH3_state_t hash{};
  XXH3_64bits_reset(&hash);
  for (size_t done = 0; done < mapped.size(); done += kPiece) {
    const Bytes piece = mapped.subspan(done, std::min(kPiece, mapped.size() - done));
    XXH3_64bits_update(&hash, piece.data(), piece.size());
    os::release_file_pages(piece);
  }
  return XXH3_64bits_digest(&hash);
}

/// What a ChecksummedFile was given; empty if it is damaged.
std::optional<std::string_view> checked_part(std::string_view content) {
  uint64_t checksum = 0;
  if (content.size() < sizeof checksum) return std::nullopt;
  content.remove_suffix(sizeof checksum);
  std::memcpy(&checksum, content.data() + content.size(), sizeof checksum);
  return checksum == checksum_of(std::as_bytes(std::span(content))) ? std::optional(content) : std::nullopt;
}

/// Also true if the file ends inside the magic, or one byte of it is damaged.
bool resembles_engine(std::string_view content) {
  if (content.size() < kMagic.size()) return !content.empty() && kMagic.starts_with(content);
  int differences = 0;
  for (size_t i = 0; i < kMagic.size(); ++i) differences += content[i] != kMagic[i] ? 1 : 0;
  return differences <= 1;
}

[[noreturn]] void fail_damaged(const std::string& path, std::string_view cause) {
  fail(Status::invalid_argument, "engine file '{}' is corrupt: {}; copy or build it again", path, cause);
}

Header read_header(const std::string& path, std::string_view content) {
  if (content.empty())
    fail(Status::invalid_argument, "engine file '{}' is empty; copy or build it again", path);
  if (content.starts_with("version https://git-lfs")) {
    fail(Status::invalid_argument, "'{}' is a Git LFS pointer, not the engine itself; run `git lfs pull`",
         path);
  }
  if (!resembles_engine(content)) {
    fail(Status::invalid_argument,
         "'{}' is not a Tenon engine; if it is an ONNX model, build it with `tenon build`", path);
  }
  const auto expect_size = [&](uint64_t size) {
    if (content.size() >= size) return;
    fail(Status::invalid_argument,
         "engine file '{}' is truncated: it has {} bytes of at least {}; copy or build it again", path,
         content.size(), size);
  };
  Header header;
  expect_size(sizeof header);
  std::memcpy(&header, content.data(), sizeof header);
  if (header.version > kFormatVersion && header.inverted_version == ~header.version) {
    fail(Status::not_supported,
         "engine file '{}' has format {}, from a newer release; Tenon {} reads up to format {}. Upgrade, or "
         "build it again",
         path, header.version, version(), kFormatVersion);
  }
  if (header.checksum != header.computed_checksum())
    fail_damaged(path, "its header's checksum does not match");
  for (const uint64_t size : {header.settings_size, header.graph_size, header.weights_size}) {
    if (size >> 60 != 0) fail_damaged(path, "its header gives an impossible size");
  }
  expect_size(header.file_size());
  if (content.size() > header.file_size())
    fail_damaged(path, format("{} bytes follow its end", content.size() - header.file_size()));
  return header;
}

}  // namespace

void write_engine_file(const std::string& path, const EngineFile& file,
                       const std::set<std::string>& stripped_weights) {
  const std::string settings = encode_settings(file);
  const onnx::SplitModel model = onnx::split_model(file.model, stripped_weights);
  Header header{.settings_size = settings.size(),
                .graph_size = model.proto.size(),
                .weights_size = static_cast<uint64_t>(model.blob_size)};
  kMagic.copy(header.magic.data(), kMagic.size());
  header.checksum = header.computed_checksum();

  ChecksummedFile output(path);
  output.write(std::as_bytes(std::span(&header, 1)));
  output.write(std::as_bytes(std::span(settings)));
  output.write(std::as_bytes(std::span(model.proto)));
  for (const onnx::SplitModel::Entry& entry : model.entries) {
    output.pad_to(header.weights_offset() + entry.offset);
    output.write(entry.value.bytes());
  }
  output.pad_to(header.weights_offset() + header.weights_size);
  output.commit();
}

EngineFile read_engine_file(const std::string& path, const os::MappedFile& mapped) {
  const Header header = read_header(path, mapped.text());
  if (!checked_part(mapped.text())) fail_damaged(path, "its checksum does not match");

  EngineFile file;
  try {
    decode_settings(mapped.text().substr(sizeof header, header.settings_size), file);
    file.model = onnx::parse_split_model(
        {mapped.bytes.subspan(sizeof header + header.settings_size, header.graph_size)},
        {mapped.bytes.subspan(header.weights_offset(), header.weights_size), mapped.owner});
  } catch (const Error& error) {
    fail_damaged(path, error.what());
  }
  return file;
}

bool is_engine_file(const std::string& path) {
  if (path.ends_with(".tenon")) return true;
  const os::MappedFile mapped = os::map_file(path);
  return resembles_engine(mapped.text()) || backend::PlanFile::find(mapped.text());
}

void write_timing_file(const std::string& path, const TimingCacheState::Caches& caches) {
  const std::string content = std::string(kTimingMagic) + encode_timings(caches);
  ChecksummedFile output(path);
  output.write(std::as_bytes(std::span(content)));
  output.commit();
}

TimingCacheState::Caches read_timing_file(const std::string& path) {
  const os::MappedFile mapped = os::map_file(path);
  const std::optional<std::string_view> content = checked_part(mapped.text());
  if (!content || !content->starts_with(kTimingMagic))
    fail(Status::invalid_argument, "'{}' is damaged, or is not a timing cache of Tenon's", path);
  return decode_timings(content->substr(kTimingMagic.size()));
}

}  // namespace tenon::api
