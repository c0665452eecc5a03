#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

/// Every operating-system call. Failures throw an Error that names the path and the system's reason.
namespace tenon::os {

/// Read-only bytes that stay valid while `owner` lives, also after the path is renamed over or removed.
struct MappedFile {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;

  std::string_view text() const { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
};

/// A missing file is `not_found`. A pipe, which cannot be mapped, is read.
MappedFile map_file(const std::string& path);
/// Read-only zeros, which take no physical memory.
MappedFile map_zeros(int64_t bytes);

/// Takes a part of a mapped file out of the process's resident memory, until it is next read. Any other
/// memory is left alone.
void release_file_pages(std::span<const std::byte> bytes);

/// Writable zeros, on huge pages where the system has them. Failure is `out_of_memory`.
std::shared_ptr<void> allocate_pages(int64_t bytes);

/// Writes a temporary file beside `path`, which takes its place on commit() and is removed otherwise. So the
/// path always holds either its old content or all of the new. A device or pipe is written directly.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  /// The bytes written so far.
  int64_t size() const { return size_; }
  void commit();

 private:
  std::string path_;
  std::string temporary_path_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

/// One AtomicFile, written and committed.
void write_file(const std::string& path, std::string_view content);

/// A shared library, which is never unloaded.
class Library {
 public:
  /// Takes a path, or a file name for the system to search for. Failure is `dependency_missing`.
  explicit Library(std::string name);

  const std::string& name() const { return name_; }
  /// Null if it has no such symbol.
  void* find(const char* symbol) const;
  /// The same, but an absent one is `dependency_missing`.
  void* at(const char* symbol) const;

 private:
  std::string name_;
  void* handle_;
};

/// The path of one of Tenon's modules, which is looked for beside this library and in ../lib of the
/// executable.
std::optional<std::string> find_module(const std::string& file_name);
/// The address of `symbol` in such a module. Failure is `dependency_missing`.
void* load_symbol(const std::string& file_name, const char* symbol);

/// The processors that the affinity mask and the container's quota allow; at least 1.
int usable_cpu_count();

/// As in "AMD EPYC 7R13 48-Core Processor".
std::string processor_name();

/// Whether standard error is a terminal.
bool is_terminal();

}  // namespace tenon::os
