#include "host/system_roots.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "tests/scratch_folder.h"

namespace tidegate::internal {
namespace {

constexpr const char* kDebianRoots = "/etc/ssl/certs/ca-certificates.crt";

class SystemRoots : public ::testing::Test {
 protected:
  std::string Add(const std::string& path, const std::string& text = "roots") {
    return folder_.Write("top" + path, text);
  }
  std::string Found(const char* built_in) {
    return FindSystemRoots(built_in, top_).value_or("an error");
  }

  test::ScratchFolder folder_;
  std::string top_ = folder_ / "top";
};

TEST_F(SystemRoots, AreFoundInEachDistributionsPlace) {
  for (const char* path : {kDebianRoots, "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    const std::string file = Add(path);
    EXPECT_EQ(Found("/elsewhere.pem"), file);
    EXPECT_EQ(Found(nullptr), file);
    std::filesystem::remove(file);
  }
}

TEST_F(SystemRoots, LibcurlsOwnFileComesFirst) {
  Add(kDebianRoots);
  const std::string own = Add("/opt/roots.pem");
  EXPECT_EQ(Found("/opt/roots.pem"), own);
}

TEST_F(SystemRoots, LinksAreFollowedAndWhatHoldsNothingIsPassedOver) {
  Add(kDebianRoots, "");
  Add("/etc/pki/tls/certs/ca-bundle.crt/a-folder");
  std::filesystem::create_symlink("gone", top_ + "/etc/ssl/ca-bundle.pem");
  std::filesystem::create_symlink(Add("/extracted.pem"), top_ + "/etc/ssl/cert.pem");
  EXPECT_EQ(Found(kDebianRoots), top_ + "/etc/ssl/cert.pem");
}

TEST_F(SystemRoots, WithNoneTheErrorSaysWhatToDo) {
  const Result<std::string> found = FindSystemRoots(kDebianRoots, top_);
  ASSERT_FALSE(found);
  for (const char* words : {kDebianRoots, "install", "`ca_bundle`", "SSL_CERT_FILE"}) {
    EXPECT_NE(found.error().message().find(words), std::string::npos) << words;
  }
}

TEST_F(SystemRoots, ALibcurlThatUsesNoFileIsLeftToItself) { EXPECT_EQ(Found(nullptr), ""); }

}  // namespace
}  // namespace tidegate::internal
