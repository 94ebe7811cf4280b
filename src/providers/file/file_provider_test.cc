// What only a file store can meet. tests/conformance covers what all stores share.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <random>
#include <set>

#include "providers/file/file_info.h"
#include "providers/file/fixture_for_test.h"
#include "providers/file/posix.h"
#include "providers/memory/memory_provider.h"

namespace {

// What the file system under test lacks. The functions below stand in front of the C library's.
struct FileSystem {
  bool no_rename_flags = false;
  bool no_attributes = false;
  bool no_handles = false;
  bool whole_seconds = false;
  int syncs = 0;
} file_system;

int Refuse(int number) {
  errno = number;
  return -1;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {
int renameat2(int from_at, const char* from, int to_at, const char* to, unsigned flags) noexcept {
  if (file_system.no_rename_flags) return Refuse(EINVAL);
  return static_cast<int>(syscall(SYS_renameat2, from_at, from, to_at, to, flags));
}
int fsetxattr(int fd, const char* name, const void* value, size_t size, int flags) noexcept {
  if (file_system.no_attributes) return Refuse(ENOTSUP);
  return static_cast<int>(syscall(SYS_fsetxattr, fd, name, value, size, flags));
}
ssize_t getxattr(const char* path, const char* name, void* value, size_t size) noexcept {
  if (file_system.no_attributes) return Refuse(ENOTSUP);
  return syscall(SYS_getxattr, path, name, value, size);
}
int name_to_handle_at(int at, const char* path, file_handle* out, int* mount, int flags) noexcept {
  if (file_system.no_handles) return Refuse(ENOTSUP);
  return static_cast<int>(syscall(SYS_name_to_handle_at, at, path, out, mount, flags));
}
int futimens(int fd, const timespec times[2]) noexcept {
  std::array<timespec, 2> kept = {times[0], times[1]};
  if (file_system.whole_seconds) kept[1].tv_nsec = 0;
  return static_cast<int>(syscall(SYS_utimensat, fd, nullptr, kept.data(), 0));
}
int fsync(int fd) {
  ++file_system.syncs;
  return static_cast<int>(syscall(SYS_fsync, fd));
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace tidegate::internal {
namespace {

namespace fs = std::filesystem;

class FileWrites : public FileFixture {
 protected:
  ~FileWrites() override { file_system = {}; }

  void ExpectFreshRevisions(bool with_deletes) {
    std::set<std::string> seen;
    for (int i = 0; i < 200; ++i) {
      const std::string revision = Put({"a"}).value().revision;
      ASSERT_EQ(Get("a").value().info.revision, revision);
      ASSERT_EQ(List().value().objects.at(0).revision, revision);
      ASSERT_TRUE(seen.insert(revision).second) << revision;
      if (with_deletes) Delete("a").value();
    }
  }
};
using FileReads = FileFixture;
using FileListing = FileFixture;

// Takes away root's right to ignore permissions, on this thread.
class Unprivileged {
 public:
  Unprivileged() { setfsuid(65534); }
  ~Unprivileged() { setfsuid(geteuid()); }
};

TEST_F(FileWrites, RefusesKeysThatAreNotPlainPaths) {
  for (const std::string& key : Keys{"..",
                                     "a/../b",
                                     "./a",
                                     "a/.",
                                     "a//b",
                                     "/a",
                                     "a/",
                                     {"a\0b", 3},
                                     ".tidegate-" + std::string(32, '0') + ".tmp"}) {
    EXPECT_TRUE(Fails(files_->CheckKey(key), Code::kInvalidArgument)) << key;
  }
  EXPECT_TRUE(files_->CheckKey("..a/.../b\\ c."));
}

TEST_F(FileWrites, TakesTheLongestFileName) {
  const std::string name(255, 'n');
  EXPECT_TRUE(Put({name + "/" + name}));
  EXPECT_EQ(ListAll(), Keys{name + "/" + name});
  EXPECT_TRUE(Fails(Put({name + "n"}), Code::kInvalidArgument, "too long"));
}

TEST_F(FileWrites, AnUnfinishedUploadIsInvisibleAndLeavesNothing) {
  Upload upload{{"a/b/c"}, ""};
  upload.id = loop_.Run(files_->BeginUpload(upload.target, {})).value();
  ASSERT_TRUE(loop_.Run(files_->UploadPart(upload, {}, "part", {})));
  EXPECT_EQ(OnDisk().size(), 4U);
  EXPECT_EQ(ListAll(), Keys{});
  EXPECT_EQ(ListAll({.delimiter = "/"}), Keys{});
  EXPECT_TRUE(loop_.Run(files_->AbortUpload(upload, {})));
  EXPECT_EQ(OnDisk(), Keys{});
}

TEST_F(FileWrites, PartsMayComeInAnyOrderAndFromAnotherFile) {
  Put({"source"}, "0123456789").value();
  const ObjectInfo source = Get("source").value().info;
  Upload upload{{"a"}, ""};
  upload.id = loop_.Run(files_->BeginUpload(upload.target, {})).value();
  ASSERT_TRUE(loop_.Run(files_->CopyPart(upload, {2, 3}, source, {5, 8}, {})));
  ASSERT_TRUE(loop_.Run(files_->UploadPart(upload, {1, 0}, "abc", {})));
  Put({"source"}, "9876543210").value();
  EXPECT_TRUE(Fails(loop_.Run(files_->CopyPart(upload, {3, 6}, source, {0, 1}, {})),
                    Code::kPreconditionFailed));
  ASSERT_TRUE(loop_.Run(files_->CompleteUpload(upload, {{}, {}}, {}, {})));
  EXPECT_EQ(folder_.Read("root/a"), "abc567");
}

TEST_F(FileWrites, AFullDiskLeavesTheOldFile) {
  Put({"a"}, "old").value();
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small{1000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const auto result = Put({"a"}, std::string(2000, 'x'));
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(Fails(result, Code::kFailed, "cannot write the file"));
  EXPECT_EQ(folder_.Read("root/a"), "old");
  EXPECT_EQ(OnDisk(), (Keys{"root", "root/a"}));
}

TEST_F(FileWrites, AnOverwriteKeepsThePermissions) {
  const std::string path = folder_.Write("root/a", "old");
  for (const auto mode : {fs::perms(0600), fs::perms(0755), fs::perms(0444), fs::perms(0666)}) {
    fs::permissions(path, mode);
    EXPECT_TRUE(Put({.key = "a", .content_type = "text/plain"}));
    EXPECT_EQ(fs::status(path).permissions(), mode);
  }
}

TEST_F(FileWrites, OnlyConditionalWritesAreFlushed) {
  file_system.syncs = 0;
  const std::string revision = Put({"a"}).value().revision;
  EXPECT_EQ(file_system.syncs, 0);
  Put({"a", Condition::Unchanged(revision)}).value();
  EXPECT_EQ(file_system.syncs, 2);  // The file and its folder.
  Put({"new/a", Condition::Absent()}).value();
  EXPECT_EQ(file_system.syncs, 5);  // And the new folder's parent.
}

TEST_F(FileWrites, CreatesThroughALinkWhereRenameHasNoFlags) {
  file_system.no_rename_flags = true;
  const std::string revision = Put({"a", Condition::Absent()}, "first").value().revision;
  EXPECT_TRUE(Fails(Put({"a", Condition::Absent()}), Code::kAlreadyExists));
  EXPECT_TRUE(Put({"b"}));
  EXPECT_EQ(Get("a").value().info.revision, revision);
  EXPECT_EQ(OnDisk(), (Keys{"root", "root/a", "root/b"}));
}

TEST_F(FileWrites, RevisionsNeverRepeat) { ExpectFreshRevisions(/*with_deletes=*/true); }

TEST_F(FileWrites, RevisionsNeverRepeatWithCoarseTimes) {
  file_system.whole_seconds = true;
  // A revision ends in its separator where the file system gives no handles.
  ExpectFreshRevisions(/*with_deletes=*/!Put({"a"}).value().revision.ends_with('-'));
}

TEST_F(FileWrites, OverwritesNeverRepeatARevisionWithCoarseTimesAndNoHandles) {
  file_system.whole_seconds = true;
  file_system.no_handles = true;
  ExpectFreshRevisions(/*with_deletes=*/false);
}

TEST_F(FileWrites, WithoutAttributesATypeAndMetadataAreRefused) {
  file_system.no_attributes = true;
  EXPECT_FALSE(OpenFileProvider(loop_, folder_ / "root").value()->traits().keeps_metadata);
  EXPECT_TRUE(Put({"a"}));
  EXPECT_TRUE(Fails(Put({.key = "b", .content_type = "text/plain"}), Code::kUnsupported));
  EXPECT_TRUE(Fails(Put({.key = "b", .metadata = {{"k", "v"}}}), Code::kUnsupported));
  EXPECT_EQ(OnDisk(), (Keys{"root", "root/a"}));
}

TEST_F(FileWrites, KeepsMetadataExactlyIfItSaysSo) {
  const Metadata metadata = {{"a", "3:x\n"}, {"b", ""}};
  const auto put = Put({.key = "a", .metadata = metadata});
  ASSERT_EQ(put.has_value(), files_->traits().keeps_metadata);
  EXPECT_TRUE(!put || Get("a").value().info.metadata == metadata);
}

TEST_F(FileWrites, AFolderIsNoObject) {
  Put({"folder/file"}).value();
  EXPECT_TRUE(Fails(Get("folder"), Code::kNotFound));
  EXPECT_TRUE(Fails(Get("folder/file/below"), Code::kNotFound));
  EXPECT_TRUE(Fails(Put({"folder"}), Code::kInvalidArgument, "a folder has this name"));
  EXPECT_TRUE(Fails(Put({"folder", Condition::Absent()}), Code::kInvalidArgument, "a folder"));
  EXPECT_TRUE(Fails(Put({"folder/file/a/b"}), Code::kInvalidArgument, "a file is in the way"));
  EXPECT_TRUE(Delete("folder"));
  EXPECT_TRUE(Delete("folder/file/below"));
  EXPECT_EQ(OnDisk(), (Keys{"root", "root/folder", "root/folder/file"}));
}

TEST_F(FileWrites, ADeleteTakesEmptiedFoldersButNotTheRoot) {
  Put({"a/b/c"}).value();
  Delete("a/b/c").value();
  EXPECT_EQ(OnDisk(), Keys{"root"});
}

TEST_F(FileWrites, WaitingForAFolderLockCanBeCancelled) {
  Put({"a"}).value();
  const Descriptor held(open((folder_ / "root").c_str(), O_RDONLY | O_CLOEXEC));
  ASSERT_EQ(flock(held.get(), LOCK_SH), 0);
  const StopFlag stop = true;
  FolderLock shared;
  EXPECT_TRUE(shared.Acquire(folder_ / "root", FolderLock::Mode::kShared, stop));
  FolderLock exclusive;
  EXPECT_TRUE(Fails(exclusive.Acquire(folder_ / "root", FolderLock::Mode::kExclusive, stop),
                    Code::kCancelled));
}

TEST_F(FileWrites, ACancelledWriteGivesTheReasonAndChangesNothing) {
  CancelSource source;
  loop_.Post([&source] { source.Cancel({Code::kTimeout, "too late"}); });
  EXPECT_TRUE(Fails(loop_.Run(files_->Put({"a/b"}, "data", {}, source.token())), Code::kTimeout));
  EXPECT_EQ(OnDisk(), Keys{});
}

TEST_F(FileReads, APipeIsNeverReadReplacedOrListed) {
  Put({"a"}).value();
  ASSERT_EQ(mkfifo((folder_ / "root/pipe").c_str(), 0600), 0);
  fs::create_symlink("pipe", folder_ / "root/link");
  for (const char* key : {"pipe", "link"}) {
    EXPECT_TRUE(Fails(Get(key), Code::kFailed, "not a regular file"));
    EXPECT_TRUE(Fails(Put({key}), Code::kFailed, "not a regular file"));
    EXPECT_TRUE(Fails(Delete(key), Code::kFailed, "not a regular file"));
    EXPECT_TRUE(fs::is_fifo(folder_ / "root/" + key));
  }
  EXPECT_EQ(ListAll(), Keys{"a"});
}

TEST_F(FileReads, ALinkToAFileIsReadAndWrittenThroughButDeletedItself) {
  Put({"real/file"}, "old").value();
  fs::create_symlink("real/file", folder_ / "root/link");
  const GetResult old = Get("link").value();
  EXPECT_EQ(old.bytes.view(), "old");
  EXPECT_TRUE(Put({"link", Condition::Unchanged(old.info.revision)}, "new"));
  EXPECT_TRUE(fs::is_symlink(folder_ / "root/link"));
  EXPECT_TRUE(Delete("link"));
  EXPECT_EQ(ListAll(), Keys{"real/file"});
  EXPECT_EQ(folder_.Read("root/real/file"), "new");
}

TEST_F(FileReads, AFileThatChangesInPlaceIsAnError) {
  const SourceFile file = SourceFile::Open(folder_.Write("a", "12345")).value();
  const StopFlag stop = false;
  for (const char* data : {"1", "123456789"}) {
    folder_.Write("a", data);
    EXPECT_TRUE(Fails(file.Read({0, 5}, stop), Code::kPreconditionFailed));
  }
}

TEST_F(FileListing, AMissingRootAndEmptyFoldersListAsNothing) {
  EXPECT_EQ(ListAll(), Keys{});
  fs::create_directories(folder_ / "root/a/b");
  EXPECT_EQ(ListAll(), Keys{});
  EXPECT_EQ(ListAll({.delimiter = "/"}), Keys{});
}

TEST_F(FileListing, NoPrefixLeavesTheRoot) {
  folder_.Write("outside", "data");
  Put({"a/b"}).value();
  for (const std::string& prefix :
       Keys{"../", "..", "a/../../", "./", "/", "a//", folder_ / "", {"a\0/", 3}}) {
    EXPECT_EQ(ListAll({.prefix = prefix}), Keys{}) << prefix;
  }
}

TEST_F(FileListing, FollowsLinkedFoldersButNotLoops) {
  folder_.Write("elsewhere/x", "data");
  Put({"a/file"}).value();
  fs::create_symlink("../elsewhere", folder_ / "root/linked");
  fs::create_symlink("..", folder_ / "root/a/up");
  fs::create_symlink("self", folder_ / "root/self");
  fs::create_symlink("nowhere", folder_ / "root/dangling");
  EXPECT_EQ(ListAll({.page_size = 1}), (Keys{"a/file", "linked/x"}));
  EXPECT_EQ(ListAll({.delimiter = "/"}), (Keys{"a/", "linked/"}));
  EXPECT_EQ(ListAll({.prefix = "a/"}), Keys{"a/file"});
  EXPECT_EQ(ListAll({.prefix = "a/", .delimiter = "/"}), Keys{"a/file"});
  EXPECT_TRUE(Fails(Put({"self"}), Code::kFailed, "symbolic link"));
  EXPECT_TRUE(Fails(Put({"dangling/a"}), Code::kFailed, "cannot create"));
}

TEST_F(FileListing, AnUnreadableFolderNeverLooksEmpty) {
  Put({"closed/file"}).value();
  for (const char* name : {"", "root"}) fs::permissions(folder_ / name, fs::perms(0755));
  fs::permissions(folder_ / "root/closed", fs::perms::none);
  {
    const Unprivileged unprivileged;
    EXPECT_TRUE(Fails(List(), Code::kPermissionDenied, "root/closed"));
    EXPECT_TRUE(Fails(List({.prefix = "closed/", .delimiter = "/"}), Code::kPermissionDenied));
    EXPECT_EQ(ListAll({.delimiter = "/"}), Keys{"closed/"});
    EXPECT_TRUE(Fails(Get("closed/file"), Code::kPermissionDenied));
    EXPECT_TRUE(Fails(Delete("closed/file"), Code::kPermissionDenied));
  }
  fs::permissions(folder_ / "root/closed", fs::perms::owner_all);
}

TEST_F(FileListing, LaterPagesDoNotReadTheFolderAgainUnlessTheyMust) {
  for (const char* key : {"a", "b", "c"}) Put({key}).value();
  const std::string token = List({.page_size = 1}).value().next_page;
  Put({"d"}).value();
  Delete("b").value();
  EXPECT_EQ(ListAll({.page = token}), Keys{"c"});
  EXPECT_EQ(ListAll({.page = token}), (Keys{"c", "d"}));
  EXPECT_TRUE(Fails(List({.page = "not a token"}), Code::kInvalidArgument));
}

// '-' and '.' sort before a slash, and '0' after it, so a plain walk would be out of order.
TEST_F(FileListing, AgreesWithTheMemoryProviderOnRandomTrees) {
  std::mt19937 random(1);
  const auto text = [&random](std::size_t most) {
    std::string out(random() % (most + 1), ' ');
    for (char& c : out) c = std::string_view("a-0//\xff")[random() % 6];
    return out;
  };
  const auto memory = MakeMemoryProvider(loop_);
  for (int i = 0; i < 300; ++i) {
    const std::string key = text(6) + "a";
    if (files_->CheckKey(key) && Put({key})) loop_.Run(memory->Put({key}, "", {}, {})).value();
  }
  const auto files = files_;
  ASSERT_GT(ListAll().size(), 50U);
  for (int i = 0; i < 300; ++i) {
    const ListOptions options{.prefix = text(2),
                              .delimiter = i % 2 == 0 ? "/" : text(2),
                              .start_after = text(4),
                              .page_size = 1 + random() % 9};
    files_ = memory;
    const Keys expected = ListAll(options);
    files_ = files;
    ASSERT_EQ(ListAll(options), expected) << i;
  }
}

}  // namespace
}  // namespace tidegate::internal
