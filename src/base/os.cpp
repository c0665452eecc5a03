#include "base/os.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "base/format.h"

namespace tenon::os {
namespace {

namespace fs = std::filesystem;

/// The only way to give a name to a file that has none.
constexpr const char* kOpenFiles = "/proc/self/fd";

std::atomic<uint64_t> temporary_count;

[[noreturn]] void fail_with_errno(std::string_view action, const std::string& path) {
  const int code = errno;
  Status status = Status::runtime_error;
  if (code == ENOENT || code == ENOTDIR) status = Status::not_found;
  if (code == EISDIR) status = Status::invalid_argument;
  if (code == ENOMEM) status = Status::out_of_memory;
  fail(status, "cannot {} '{}': {}", action, path, std::generic_category().message(code));
}

struct ClosedOnExit {
  int descriptor;
  ~ClosedOnExit() { close(descriptor); }
};

/// Where each mapping starts, and its size.
struct Mappings {
  std::mutex mutex;
  std::map<const std::byte*, size_t> sizes;
};

const std::shared_ptr<Mappings>& mappings() {
  static const auto kMappings = std::make_shared<Mappings>();
  return kMappings;
}

MappedFile map(int descriptor, size_t size, const std::string& path) {
  if (size == 0) return {};
  void* address =
      mmap(nullptr, size, PROT_READ, MAP_PRIVATE | (descriptor < 0 ? MAP_ANONYMOUS : 0), descriptor, 0);
  if (address == MAP_FAILED) fail_with_errno("map", path);
  const auto* const start = static_cast<const std::byte*>(address);
  std::shared_ptr<void> owner(address, [start, size, all = mappings()](void* memory) {
    const std::scoped_lock lock(all->mutex);
    all->sizes.erase(start);
    munmap(memory, size);
  });
  const std::scoped_lock lock(mappings()->mutex);
  mappings()->sizes[start] = size;
  return {{start, size}, std::move(owner)};
}

MappedFile read_to_end(int descriptor, const std::string& path) {
  auto content = std::make_shared<std::string>();
  std::array<char, 65536> block{};
  while (const ssize_t count = read(descriptor, block.data(), block.size())) {
    if (count < 0 && errno != EINTR) fail_with_errno("read", path);
    if (count > 0) content->append(block.data(), count);
  }
  return {std::as_bytes(std::span(*content)), content};
}

/// Makes a file beside `path` under a name that is free, by a call that sets errno if it gives false.
template <class Create>
std::string create_temporary(const std::string& path, Create create) {
  while (true) {
    std::string name =
        fs::path(path).replace_filename(format(".tenon-{}-{}.tmp", getpid(), ++temporary_count));
    if (create(name.c_str())) return name;
    if (errno != EEXIST) fail_with_errno("write", path);
  }
}

/// The processors that one control group's quota pays for, or 0 if it has none.
int quota_of(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>((quota + period - 1) / period) : 0;
}

}  // namespace

MappedFile map_file(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_with_errno("open", path);
  const ClosedOnExit closer{descriptor};
  struct stat facts {};
  if (fstat(descriptor, &facts) != 0) fail_with_errno("read", path);
  if (S_ISFIFO(facts.st_mode)) return read_to_end(descriptor, path);
  if (!S_ISREG(facts.st_mode)) {
    fail(Status::invalid_argument, "cannot read '{}': it is a {}, not a file", path,
         S_ISDIR(facts.st_mode) ? "folder" : "device");
  }
  return map(descriptor, facts.st_size, path);
}

MappedFile map_zeros(int64_t bytes) { return map(-1, bytes, "zeros"); }

void release_file_pages(std::span<const std::byte> bytes) {
  const std::scoped_lock lock(mappings()->mutex);
  const auto after = mappings()->sizes.upper_bound(bytes.data());
  if (after == mappings()->sizes.begin()) return;
  const auto [start, size] = *std::prev(after);
  const size_t offset = reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(start);
  if (offset + bytes.size() > size) return;
  // Reading one page maps its neighbours too, up to a huge page.
  constexpr size_t kReach = size_t{2} << 20;
  const size_t first = offset / kReach * kReach;
  const size_t end = std::min(size, (offset + bytes.size() + kReach - 1) / kReach * kReach);
  madvise(const_cast<std::byte*>(start) + first, end - first, MADV_DONTNEED);
}

std::shared_ptr<void> allocate_pages(int64_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool is_huge = static_cast<size_t>(bytes) >= kHugePage;
  const size_t size = std::max<size_t>(bytes, 1) + (is_huge ? kHugePage : 0);
  void* base = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) fail(Status::out_of_memory, "cannot allocate {} bytes of host memory", bytes);
  void* start = base;
  size_t space = size;
  if (is_huge) madvise(std::align(kHugePage, bytes, start, space), bytes, MADV_HUGEPAGE);
  return {start, [base, size](void*) { munmap(base, size); }};
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  struct stat existing {};
  const bool exists = stat(path_.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail_with_errno("write", path_);
    return;
  }
  if (exists && fs::is_symlink(path_)) path_ = fs::canonical(path_);
  const mode_t mode = exists ? existing.st_mode & ACCESSPERMS : DEFFILEMODE;
  // A file with no name goes with its process, even a killed one. Some file systems, such as NFS, have none.
  if (access(kOpenFiles, F_OK) == 0)
    descriptor_ = open(fs::path(path_).replace_filename(".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
  if (descriptor_ >= 0) return;
  temporary_path_ = create_temporary(path_, [&](const char* name) {
    descriptor_ = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return descriptor_ >= 0;
  });
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  size_ += std::ssize(bytes);
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_with_errno("write", path_);
    if (count > 0) bytes = bytes.subspan(count);
  }
}

void AtomicFile::commit() {
  struct stat facts {};
  if (fstat(descriptor_, &facts) != 0) fail_with_errno("write", path_);
  if (!S_ISREG(facts.st_mode)) return;
  if (fsync(descriptor_) != 0) fail_with_errno("write", path_);
  if (temporary_path_.empty()) {
    const std::string unnamed = format("{}/{}", kOpenFiles, descriptor_);
    temporary_path_ = create_temporary(path_, [&](const char* name) {
      return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
  }
  if (close(std::exchange(descriptor_, -1)) != 0 || rename(temporary_path_.c_str(), path_.c_str()) != 0)
    fail_with_errno("write", path_);
  temporary_path_.clear();
}

void write_file(const std::string& path, std::string_view content) {
  AtomicFile file(path);
  file.write(content);
  file.commit();
}

Library::Library(std::string name)
    : name_(std::move(name)), handle_(dlopen(name_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail(Status::dependency_missing, "{} does not load ({})", name_, dlerror());
}

void* Library::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* Library::at(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) fail(Status::dependency_missing, "{} has no function {}", name_, symbol);
  return address;
}

std::optional<std::string> find_module(const std::string& file_name) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&find_module), &self);
  std::error_code ignored;
  const fs::path executable = fs::read_symlink("/proc/self/exe", ignored);
  const fs::path beside_library = fs::path(self.dli_fname).replace_filename(file_name);
  const fs::path beside_executable = executable.parent_path().parent_path() / "lib" / file_name;
  for (const fs::path& path : {beside_library, beside_executable}) {
    if (path.has_parent_path() && fs::exists(path, ignored)) return path;
  }
  return std::nullopt;
}

void* load_symbol(const std::string& file_name, const char* symbol) {
  const std::optional<std::string> path = find_module(file_name);
  if (!path) fail(Status::dependency_missing, "{} is not installed in Tenon's lib folder", file_name);
  return Library(*path).at(symbol);
}

int usable_cpu_count() {
  cpu_set_t mask;
  int count = sched_getaffinity(0, sizeof mask, &mask) == 0
                  ? CPU_COUNT(&mask)
                  : static_cast<int>(std::thread::hardware_concurrency());
  // A quota may be set on this process's group or any above it, in either version of the hierarchy.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && line.find(":cpu,") == std::string::npos && line.find(":cpu:") == std::string::npos)
      continue;
    fs::path group = is_unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    for (const fs::path& step : fs::path("." + line.substr(line.rfind(':') + 1))) {
      if (const int quota = quota_of(group /= step)) count = std::min(count, quota);
    }
  }
  return std::max(count, 1);
}

std::string processor_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("model name")) return line.substr(std::min(line.find(':') + 2, line.size()));
  }
  return "x86-64 processor";
}

bool is_terminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace tenon::os
