#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "config/scheme.h"
#include "host/host.h"
#include "retry/http_client.h"
#include "store/context.h"
#include "tidegate/client.h"

namespace tidegate::internal {

class Committer;
class Pacer;

// One opened gate. It belongs to the loop, but any thread may read `name` and `timeout`.
struct GateContext {
  std::string name;
  Timeout timeout;
  RequestLoop requests;
};

// All that the stores of one client share. The public methods are thread-safe, and those that
// block are not for the loop's thread.
class Engine {
 public:
  // The engine closes when the last copy of this pointer is gone, on whatever thread that is. So
  // users' handles hold it, and work on the loop never does.
  static std::shared_ptr<Engine> Start(std::shared_ptr<Host> host, ClientOptions options);

  Host& host() const { return *host_; }
  // For the loop's thread.
  Runtime& runtime() { return runtime_; }

  // Blocks. The context must be released on the loop.
  Result<StoreRef> Open(std::string_view url, const Settings& settings);
  // These three as Open.
  StoreRef WithBufferLimit(const StoreRef& origin, std::uint64_t bytes);
  Result<std::shared_ptr<Committer>> OpenCommitter(std::string_view url, const Settings& settings);
  Result<std::shared_ptr<GateContext>> OpenGate(std::string_view name, const Settings& settings);
  // Blocks.
  Metrics CollectMetrics();

  // Runs a user's callback off the loop, and turns an exception from it into a warning.
  void RunCallback(Callback callback) const;

 private:
  // What is known of one bucket at one endpoint.
  struct Bucket {
    // Stores share a pacer unless their pacing settings differ.
    std::vector<std::pair<PaceSettings, std::shared_ptr<Pacer>>> pacers;
    std::shared_ptr<ProbeCache> probes;
  };

  Engine(std::shared_ptr<Host> host, ClientOptions options);
  // Cancels all calls, waits for their clean-ups and ends the host's threads.
  ~Engine();

  void RunOnLoop(const Callback& work);
  Task<void> Close(Latch& closed);

  Result<StoreRef> OpenRemote(const StoreUrl& url, StoreSettings settings,
                              const Environment& environment);
  Result<StoreRef> OpenLocal(const StoreUrl& url, StoreSettings settings);
  StoreRef MakeContext(const StoreUrl& url, StoreSettings settings);
  std::shared_ptr<Pacer> PacerFor(const std::string& endpoint, const std::string& bucket,
                                  const PaceSettings& settings);

  std::shared_ptr<Host> host_;
  // Shared with callbacks that are still queued when the engine is gone.
  std::shared_ptr<const ClientOptions> options_;
  Runtime runtime_;
  Network network_;
  std::map<std::pair<std::string, std::string>, Bucket> buckets_;  // By endpoint and name.
  std::map<std::string, std::shared_ptr<Provider>> memory_buckets_;
  std::map<std::string, std::pair<PaceSettings, std::shared_ptr<Pacer>>> gates_;  // By name.
  // By table. The same URL and settings can lead to another store once the environment changes.
  std::map<std::tuple<std::string, Settings, Environment::Variables>, std::weak_ptr<Committer>>
      committers_;
  // By table. The counts outlive its committers.
  std::map<std::string, std::shared_ptr<CommitMetrics>> commit_metrics_;
};

// Holds an object that belongs to the loop on behalf of a user's handle, and keeps the engine open.
template <class T>
class LoopHandle {
 public:
  LoopHandle(std::shared_ptr<Engine> engine, std::shared_ptr<T> object, Caller caller = {})
      : engine_(std::move(engine)), object_(std::move(object)), caller_(caller) {}
  // Shares the object of `origin`, so that dropping this need not wake the loop.
  LoopHandle(std::shared_ptr<const LoopHandle> origin, Caller caller)
      : origin_(std::move(origin)),
        engine_(origin_->engine_),
        object_(origin_->object_),
        caller_(caller) {}
  LoopHandle(const LoopHandle&) = delete;
  LoopHandle& operator=(const LoopHandle&) = delete;
  ~LoopHandle() {
    if (!origin_) engine_->host().loop().Post([object = std::move(object_)] {});
  }

  const std::shared_ptr<Engine>& engine() const { return engine_; }
  const std::shared_ptr<T>& object() const { return object_; }
  Caller caller() const { return caller_; }

 private:
  std::shared_ptr<const LoopHandle> origin_;
  std::shared_ptr<Engine> engine_;
  std::shared_ptr<T> object_;
  Caller caller_;
};

}  // namespace tidegate::internal
