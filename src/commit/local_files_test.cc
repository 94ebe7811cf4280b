#include "commit/local_files.h"

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <set>
#include <string>

#include "tests/delta_actions.h"
#include "tidegate/client.h"

namespace {
// Is shown the path of each flush in this program, and says whether it succeeds.
std::function<bool(const std::filesystem::path&)> on_flush;
}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" int fsync(int fd) {
  if (!on_flush || on_flush(std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", fd)))) {
    return static_cast<int>(syscall(SYS_fsync, fd));
  }
  errno = EIO;
  return -1;
}

namespace tidegate::internal {
namespace {

namespace fs = std::filesystem;

class LocalTable : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "table-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    table = fs::canonical(name);
    fs::create_directories(table / "day=1/city=a b");
    std::ofstream(table / "day=1/city=a b/data") << "rows";
    ASSERT_TRUE(Append(std::string(sim::kCreateTable)));
  }
  void TearDown() override {
    on_flush = nullptr;
    fs::remove_all(table);
  }

  Result<AppendResult> Append(std::string actions) const {
    return client.OpenCommitLog(table.string()).value().Append(std::move(actions)).Wait();
  }
  bool IsCommitted() const { return fs::exists(table / sim::LogKey(1)); }

  const Client client;
  const std::string add = sim::AddFile("day=1/city=a%20b/data");
  fs::path table;
};

TEST_F(LocalTable, DataAndItsFoldersAreFlushedBeforeTheCommit) {
  std::set<std::string> flushed;
  on_flush = [&](const fs::path& path) {
    if (!IsCommitted()) flushed.insert(path.lexically_relative(table).string());
    return true;
  };
  ASSERT_TRUE(Append(add));
  for (const char* path : {"day=1/city=a b/data", "day=1/city=a b", "day=1", "."}) {
    EXPECT_TRUE(flushed.contains(path)) << path;
  }
}

TEST_F(LocalTable, DataThatCannotBeFlushedIsNotCommitted) {
  on_flush = [](const fs::path& path) { return path.filename() != "data"; };
  EXPECT_FALSE(Append(add));
  EXPECT_FALSE(IsCommitted());
}

// The example in Delta's protocol.
TEST(DeletionVectors, APathComesFromAFolderAndAUuid) {
  const auto vector = ParseJson(R"({"storageType":"u","pathOrInlineDv":"ab^-aqEH.-t@S}K{vb[*k^"})");
  EXPECT_EQ(PathOfDeletionVector(vector.value_or(JsonValue())),
            "ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin");
}

}  // namespace
}  // namespace tidegate::internal
