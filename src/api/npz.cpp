#define MINIZ_NO_ZLIB_COMPATIBLE_NAMES
#include <miniz/miniz.h>

#include "api/on_exit.h"
#include "api/tensor_formats.h"
#include "base/format.h"
#include "base/os.h"

namespace tenon::api {
namespace {

constexpr std::string_view kSuffix = ".npy";
/// Deflate cannot do better, so a larger claim is damage.
constexpr uint64_t kMaxExpansion = 1032;

void expect(mz_bool succeeded, mz_zip_archive& archive) {
  if (succeeded == MZ_FALSE) {
    fail(Status::invalid_argument, "the .npz archive is damaged or cut short ({})",
         mz_zip_get_error_string(mz_zip_get_last_error(&archive)));
  }
}

/// Tensor names often start with a slash. NumPy takes such entries but miniz will not write them, so they are
/// written with another first letter, which this replaces in the entry's local and central headers.
void restore_slashes(std::span<char> zip, const NamedTensors& tensors) {
  constexpr size_t kLocalNameOffset = 30;
  constexpr size_t kCentralNameOffset = 46;
  mz_zip_archive archive{};
  const OnExit close([&] { mz_zip_end(&archive); });
  expect(mz_zip_reader_init_mem(&archive, zip.data(), zip.size(), 0), archive);
  mz_uint index = 0;
  for (const auto& [name, tensor] : tensors) {
    mz_zip_archive_file_stat entry{};
    expect(mz_zip_reader_file_stat(&archive, index++, &entry), archive);
    if (!name.starts_with('/')) continue;
    zip[entry.m_local_header_ofs + kLocalNameOffset] = '/';
    zip[archive.m_central_directory_file_ofs + entry.m_central_dir_ofs + kCentralNameOffset] = '/';
  }
}

}  // namespace

NamedTensors parse_npz(std::string_view content) {
  mz_zip_archive archive{};
  const OnExit close([&] { mz_zip_end(&archive); });
  expect(mz_zip_reader_init_mem(&archive, content.data(), content.size(), 0), archive);
  NamedTensors tensors;
  uint64_t unclaimed = content.size();
  for (mz_uint index = 0; index < mz_zip_reader_get_num_files(&archive); ++index) {
    mz_zip_archive_file_stat entry{};
    expect(mz_zip_reader_file_stat(&archive, index, &entry), archive);
    std::string name(mz_zip_reader_get_filename(&archive, index, nullptr, 0), '\0');
    mz_zip_reader_get_filename(&archive, index, name.data(), name.size());
    name.pop_back();
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    if (entry.m_comp_size > unclaimed)
      fail(Status::invalid_argument, "the arrays up to '{}' overlap, or are larger than the archive", name);
    unclaimed -= entry.m_comp_size;
    if (entry.m_uncomp_size / kMaxExpansion > entry.m_comp_size) {
      fail(Status::invalid_argument, "'{}' claims to expand from {} to {} bytes", name, entry.m_comp_size,
           entry.m_uncomp_size);
    }
    Tensor member(DataType::uint8, {static_cast<int64_t>(entry.m_uncomp_size)});
    expect(mz_zip_reader_extract_to_mem(&archive, index, member.data(), entry.m_uncomp_size, 0), archive);
    try {
      tensors[name] = parse_npy({static_cast<const char*>(member.data()), entry.m_uncomp_size});
    } catch (const Error& error) {
      fail(error.status(), "array '{}': {}", name, error.what());
    }
  }
  return tensors;
}

void write_npz(const std::string& path, const NamedTensors& tensors) {
  mz_zip_archive archive{};
  void* zip = nullptr;
  size_t size = 0;
  const OnExit close([&] {
    mz_zip_end(&archive);
    mz_free(zip);
  });
  const auto check = [&](mz_bool succeeded) {
    if (succeeded == MZ_FALSE)
      fail(Status::runtime_error, "cannot write '{}': {}", path,
           mz_zip_get_error_string(mz_zip_get_last_error(&archive)));
  };
  check(mz_zip_writer_init_heap(&archive, 0, 0));
  for (const auto& [name, tensor] : tensors) {
    std::string member = npy_header(name, tensor);
    member.append(static_cast<const char*>(tensor.data()), tensor.byte_size());
    std::string entry = name + std::string(kSuffix);
    if (entry.front() == '/') entry.front() = '_';
    check(mz_zip_writer_add_mem(&archive, entry.c_str(), member.data(), member.size(), MZ_NO_COMPRESSION));
  }
  check(mz_zip_writer_finalize_heap_archive(&archive, &zip, &size));
  restore_slashes({static_cast<char*>(zip), size}, tensors);
  os::write_file(path, {static_cast<const char*>(zip), size});
}

}  // namespace tenon::api
