#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sim/model.h"
#include "sim/model_transport.h"
#include "sim/virtual_loop.h"
#include "tests/profiles.h"
#include "tidegate/tidegate.h"

namespace tidegate::sim {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using internal::kMiB;

// The real client against the model store, in virtual time. Signatures are checked.
class Rig : public testing::Test {
 protected:
  explicit Rig(const test::Profile& provider = test::ProfileNamed("s3"));

  Client MakeClient(CredentialsCallback credentials = {});
  // An empty value in `settings` takes that setting of the rig's own away. An empty `url` is
  // the profile's.
  Store Open(const Settings& settings = {}, const std::string& url = "");
  Store Open(const Client& through, const Settings& settings, const std::string& url = "");
  Settings WithOwnSettings(Settings all) const;

  Duration Elapsed() const { return loop.elapsed(); }
  std::int64_t Requests(Op op) const { return model.counts(op).requests; }
  std::optional<std::string> Stored(std::string_view key) const {
    return model.Read(profile.bucket(), key);
  }
  std::size_t OpenUploads() { return model.bucket(profile.bucket()).uploads.size(); }
  std::vector<Event> Events(Event::Kind kind);

  // Makes every HEAD state `size`. The model holds no such object, so the replies to the copies of
  // its parts and to the completion are scripted.
  void PretendSizeForPartCopies(std::uint64_t size);

  struct Load {
    std::int64_t succeeded = 0;
    std::int64_t failed = 0;
    bool stopped = false;
  };
  // Keeps `callers` puts outstanding until the test ends.
  const Load& KeepPutting(const Store& store, int callers);

  void TearDown() override;

  const test::Profile& profile;
  VirtualLoop loop;
  Model model;
  ModelTransport transport{loop, model};
  std::vector<Event> events;
  Client client;

 private:
  void PutAgain(const Store& store, int caller);

  Load load_;
  std::vector<std::optional<Future<PutResult>>> outstanding_;
};

// Bytes that differ from place to place.
std::string Pattern(std::size_t size, unsigned seed = 1);

template <class T>
testing::AssertionResult Succeeds(const Result<T>& result) {
  if (result) return testing::AssertionSuccess();
  return testing::AssertionFailure() << result.error().message();
}

// `phrase` must occur in the message.
template <class T>
testing::AssertionResult Fails(const Result<T>& result, Code code, std::string_view phrase = "") {
  if (result) return testing::AssertionFailure() << "it succeeded";
  const Error& error = result.error();
  if (error.code() == code && error.message().find(phrase) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << CodeName(error.code()) << ": " << error.message();
}

}  // namespace tidegate::sim
