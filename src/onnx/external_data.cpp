#include "onnx/external_data.h"

#include <algorithm>
#include <filesystem>

#include "base/format.h"
#include "base/os.h"
#include "onnx/proto.h"

namespace tenon::onnx {
namespace {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

bool is_inside(const fs::path& path, const fs::path& root) {
  return !root.empty() &&
         std::mismatch(root.begin(), root.end(), path.begin(), path.end()).first == root.end();
}

}  // namespace

Bytes map_file(const std::string& path) {
  const os::MappedFile file = os::map_file(path);
  return {file.bytes, file.owner};
}

void reject_lfs_pointer(std::span<const std::byte> bytes, const std::string& what) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (text.starts_with("version https://git-lfs")) {
    fail(Status::invalid_argument,
         "{} is a Git LFS pointer, not the file itself; run `git lfs pull` to fetch it", what);
  }
}

ExternalData ExternalData::in_folder(const std::string& folder) {
  ExternalData data;
  data.folder_ = folder;
  data.roots_ = {resolved(folder)};
  return data;
}

ExternalData ExternalData::beside_file(const std::string& path) {
  const fs::path folder = fs::path(path).parent_path();
  ExternalData data = in_folder(folder.empty() ? "." : folder);
  data.roots_.push_back(resolved(path).parent_path());
  std::error_code ignored;
  const fs::path link = fs::read_symlink(path, ignored);
  if (link.empty()) return data;
  // In a Hugging Face cache this is the repository's blobs, and its large files link on into a shared store.
  const fs::path blobs = resolved(data.folder_ / link.parent_path());
  data.roots_.push_back(blobs);
  const fs::path store = resolved(blobs.parent_path().parent_path() / "blobs");
  if (fs::exists(store / ".huggingface-shared-blobs", ignored)) data.roots_.push_back(store);
  return data;
}

ExternalData ExternalData::in_blob(const Bytes& blob) {
  ExternalData data;
  data.files_[proto::kBlobLocation] = blob;
  data.is_split_ = true;
  return data;
}

bool ExternalData::is_stripped(const std::string& location) const {
  return is_split_ && location == proto::kStrippedLocation;
}

const Bytes& ExternalData::open(const std::string& tensor, const std::string& location) {
  if (const auto found = files_.find(location); found != files_.end()) return found->second;
  if (folder_.empty()) {
    fail(Status::invalid_argument,
         "tensor '{}' lies in the external file '{}', but the model has no folder; load it from its path",
         tensor, location);
  }
  const fs::path relative = fs::path(location).lexically_normal();
  const fs::path path = folder_ / relative;
  const fs::path target = resolved(path);
  const bool names_outside = relative.empty() || relative.has_root_path() || *relative.begin() == "..";
  if (!names_outside && target.empty()) {
    fail(Status::not_found, "tensor '{}' lies in '{}', which does not exist; keep that file beside the model",
         tensor, path.string());
  }
  if (names_outside ||
      std::ranges::none_of(roots_, [&](const std::string& root) { return is_inside(target, root); })) {
    fail(Status::invalid_argument,
         "tensor '{}' has its data at '{}', which is outside the model's folder '{}'; move the file into it",
         tensor, location, folder_);
  }
  // A pipe would be waited on for ever.
  if (std::error_code ignored; !fs::is_regular_file(target, ignored))
    fail(Status::invalid_argument, "tensor '{}' has its data at '{}', which is not a file", tensor, location);
  Bytes file = map_file(target);
  reject_lfs_pointer(file.data, format("'{}', the data of tensor '{}',", path.string(), tensor));
  return files_[location] = std::move(file);
}

Bytes ExternalData::find(const std::string& tensor, const std::string& location, int64_t offset,
                         int64_t size) {
  const Bytes& file = open(tensor, location);
  if (offset > std::ssize(file.data) || size > std::ssize(file.data) - offset) {
    fail(Status::invalid_argument,
         "tensor '{}' needs {} bytes at offset {} of '{}', but that file has only {} bytes; it may be cut "
         "short",
         tensor, size, offset, (fs::path(folder_) / location).string(), file.data.size());
  }
  return {file.data.subspan(offset, size), file.owner};
}

}  // namespace tenon::onnx
