#include "tenon/tensor_file.h"

#include <algorithm>
#include <filesystem>
#include <list>

#include "api/reporter.h"
#include "api/tensor_formats.h"
#include "base/os.h"
#include "onnx/read.h"
#include "onnx/write.h"

namespace tenon {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kZipMagic = "PK";

template <class Parse>
auto parse_file(const std::string& path, Parse parse) {
  const os::MappedFile file = os::map_file(path);
  try {
    return parse(file.text());
  } catch (const Error& error) {
    fail(error.status(), "cannot read '{}': {}", path, error.what());
  }
}

bool is_zip(std::string_view content) {
  return content.starts_with(kZipMagic) && content.size() > 8 && content[2] < 8 && content[8] != '{';
}

std::string numbered_file(const std::string& folder, const std::string& prefix, size_t number) {
  return fs::path(folder) / format("{}_{}.pb", prefix, number);
}

}  // namespace

bool api::is_tensor_archive(const std::string& path) {
  if (path.ends_with(".onnx")) return false;
  if (path.ends_with(".npz") || path.ends_with(".safetensors")) return true;
  return parse_file(path, [](std::string_view content) {
    return is_zip(content) || content.substr(std::min<size_t>(content.size(), 7)).starts_with({"\0{", 2});
  });
}

Tensor load_tensor(const std::string& path) {
  return path.ends_with(".pb") ? onnx::read_tensor(path).value : parse_file(path, api::parse_npy);
}

NamedTensors load_tensors(const std::string& path) {
  return parse_file(path, [](std::string_view content) {
    if (content.starts_with(api::kNpyMagic))
      fail(Status::invalid_argument, "it is an .npy file, whose one array has no name");
    return is_zip(content) ? api::parse_npz(content) : api::parse_safetensors(content);
  });
}

void save_tensors(const std::string& path, const NamedTensors& tensors) { api::write_npz(path, tensors); }

NamedTensors load_tensor_folder(const std::string& folder, const std::string& prefix,
                                const std::vector<std::string>& names) {
  NamedTensors tensors;
  std::error_code ignored;
  for (size_t number = 0; fs::exists(numbered_file(folder, prefix, number), ignored); ++number) {
    const std::string path = numbered_file(folder, prefix, number);
    onnx::Initializer tensor = onnx::read_tensor(path);
    if (std::ranges::count(names, tensor.name) == 0) {
      if (number >= names.size())
        fail(Status::invalid_argument, "'{}' is one too many: the tensors are {}", path,
             api::list_names(names));
      tensor.name = names[number];
    }
    if (!tensors.emplace(tensor.name, tensor.value).second)
      fail(Status::invalid_argument, "'{}' gives '{}' a second time", path, tensor.name);
  }
  if (tensors.empty() && !names.empty())
    fail(Status::not_found, "there is no '{}'", numbered_file(folder, prefix, 0));
  return tensors;
}

void save_tensor_folder(const std::string& folder, const std::string& prefix,
                        const std::vector<std::string>& names, const NamedTensors& tensors) {
  std::error_code problem;
  const bool is_new = fs::create_directories(folder, problem);
  if (problem) fail(Status::runtime_error, "cannot create the folder '{}': {}", folder, problem.message());
  try {
    // All are written before any takes its place.
    std::list<os::AtomicFile> files;
    for (const std::string& name : names) {
      const auto tensor = tensors.find(name);
      if (tensor == tensors.end()) fail(Status::not_found, "there is no tensor '{}' to save", name);
      files.emplace_back(numbered_file(folder, prefix, files.size()))
          .write(onnx::serialize_tensor(name, tensor->second));
    }
    for (os::AtomicFile& file : files) file.commit();
    // The rest of an earlier, longer set would be read as part of this one.
    size_t stale = names.size();
    while (fs::remove(numbered_file(folder, prefix, stale), problem)) ++stale;
  } catch (const Error&) {
    if (is_new) fs::remove(folder, problem);
    throw;
  }
}

}  // namespace tenon
