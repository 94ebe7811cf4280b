#include <gtest/gtest.h>

#include <latch>
#include <string>

#include "sim/model_server.h"
#include "tests/scratch_folder.h"
#include "tidegate/tidegate.h"

// A user's code blocks on things that the library cannot see. A failing test hangs.

namespace tidegate {
namespace {

class BlockingCallbacks : public testing::Test {
 protected:
  // A client with one worker. The latches that its callbacks use must outlive it.
  Store OpenDisk(const Client& client) const {
    return client.Open(folder.path(), {{"io_threads", "1"}}).value();
  }
  Store OpenServed(const Client& client) const {
    return client
        .Open("s3://bucket", {{"endpoint", server->endpoint()},
                              {"region", "us-east-1"},
                              {"metadata_endpoint", server->endpoint()},
                              {"proxy_excludes", "*"}})
        .value();
  }

  test::ScratchFolder folder;
  sim::Model model;
  std::unique_ptr<sim::ModelServer> server = sim::ModelServer::Start(model).value();
};

TEST_F(BlockingCallbacks, CredentialsLeaveTheDiskItsWorkerAndCanBeCancelled) {
  std::latch asked(1);
  std::latch released(1);
  const Client client(
      {.credentials = [&](const std::string&) -> Result<std::optional<Credentials>> {
        asked.count_down();
        released.wait();
        return std::optional(Credentials{"key", "secret"});
      }});
  const Store disk = OpenDisk(client);
  const auto put = OpenServed(client).Put("k", "x");
  asked.wait();
  EXPECT_TRUE(disk.Put("k", "x").Wait());
  put.Cancel();
  EXPECT_EQ(put.Wait().error().code(), Code::kCancelled);
  released.count_down();
}

}  // namespace
}  // namespace tidegate
