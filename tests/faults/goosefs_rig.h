#pragma once

#include "sim/goosefs/cluster.h"
#include "tests/faults/rig.h"

namespace tidegate::sim {

// A cluster of two masters and three workers. Blocks are 48 KiB, and parts 64 KiB.
class GooseFsRig : public Rig {
 protected:
  GooseFsRig() : Rig(test::ProfileNamed("goosefs")) {}

  goosefs::Cluster& cluster() { return model.goosefs(); }
  GooseFsOptions& options() { return model.options().goosefs; }

  static std::string Read(const Store& store, const std::string& key) {
    const auto got = store.Get(key).Wait();
    return got ? std::string(got->bytes.view()) : "error: " + got.error().message();
  }

  // The keys that remain once all clean-ups have ended. No incomplete file may.
  std::vector<std::string> Remaining() {
    loop.RunFor(1min);
    EXPECT_EQ(OpenUploads(), 0U);
    return model.Keys("bucket");
  }

  // Runs `act` just before the request of kind `op` that follows `skip` others.
  void Before(Op op, int skip, std::function<void()> act) {
    model.SetHook(
        [op, skip, act = std::move(act), seen = std::make_shared<int>()](const Call& call) {
          if (call.op == op && (*seen)++ == skip) act();
        });
  }

  using Keys = std::vector<std::string>;
  const std::string large = Pattern(300'000);
};

}  // namespace tidegate::sim
