#include "base/os.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "tenon/error.h"

namespace tenon::os {
namespace {

namespace fs = std::filesystem;

class Files : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  const fs::path folder_ =
      fs::path(testing::TempDir()) / ("tenon-os-" + std::to_string(std::random_device()()));
  const std::string path_ = folder_ / "file";
};

TEST_F(Files, AnAbandonedWriteLeavesTheOldContentAndNoLitter) {
  write_file(path_, "old");
  AtomicFile(path_).write("new");
  EXPECT_EQ(map_file(path_).text(), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1);
}

TEST_F(Files, AMappingOutlivesAWriteToItsPath) {
  write_file(path_, "old");
  const MappedFile mapped = map_file(path_);
  write_file(path_, "");
  EXPECT_EQ(mapped.text(), "old");
  EXPECT_EQ(map_file(path_).text(), "");
}

TEST_F(Files, ReleasingPagesKeepsTheContentOfFilesAndOfOtherMemory) {
  const std::string content(1 << 20, 'x');
  write_file(path_, content);
  const MappedFile mapped = map_file(path_);
  release_file_pages(mapped.bytes.subspan(5, 9000));
  release_file_pages(std::as_bytes(std::span(content)));
  EXPECT_TRUE(mapped.text() == content);
  EXPECT_EQ(content.find_first_not_of('x'), std::string::npos);
}

TEST_F(Files, AWriteKeepsLinksAndPermissions) {
  write_file(path_, "old");
  fs::permissions(path_, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path_, folder_ / "link");
  write_file(folder_ / "link", "new");
  EXPECT_EQ(map_file(path_).text(), "new");
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Files, AFolderIsNeitherReadNorReplaced) {
  EXPECT_THROW(map_file(folder_), Error);
  EXPECT_THROW(write_file(folder_, "text"), Error);
  EXPECT_THROW(write_file(folder_ / "absent" / "file", "text"), Error);
}

TEST(Modules, AMissingOneIsAMissingDependency) {
  try {
    load_symbol("libtenon_absent.so", "symbol");
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), Status::dependency_missing);
  }
}

}  // namespace
}  // namespace tenon::os
