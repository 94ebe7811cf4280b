// How many appends a second one process makes to a Delta log that is 20 ms away.

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "sim/model.h"
#include "sim/model_server.h"
#include "tidegate/client.h"

namespace tidegate {
namespace {

constexpr int kThreads = 64;
constexpr auto kLatency = std::chrono::milliseconds(20);
constexpr const char* kTable = "s3://bucket/table";
constexpr const char* kNewTable =
    R"({"protocol":{"minReaderVersion":1,"minWriterVersion":2}})"
    "\n"
    R"({"metaData":{"id":"t","format":{"provider":"parquet","options":{}},)"
    R"("schemaString":"{\"type\":\"struct\",\"fields\":[]}",)"
    R"("partitionColumns":[],"configuration":{}}})";

std::string AddAction(int file) {
  return fmt::format(R"({{"add":{{"path":"{}.parquet","partitionValues":{{}},"size":1,)"
                     R"("modificationTime":1,"dataChange":true}}}})"
                     "\n",
                     file);
}

// A model store on loopback, with a new table.
class DistantTable {
 public:
  DistantTable() { log().Append(kNewTable).Wait().value(); }

  CommitLog log() const { return client_.OpenCommitLog(kTable, settings_).value(); }
  Store store() const { return client_.Open(kTable, settings_).value(); }

  // Fails the benchmark unless the store's log adds each of the files once.
  void Audit(benchmark::State& state, int files) {
    server_->Stop();
    std::multiset<std::string> lines;
    const std::vector<std::string> keys = model_.Keys("bucket");
    for (const std::string& key : keys) {
      std::istringstream body(model_.Read("bucket", key).value_or(""));
      for (std::string line; std::getline(body, line);) lines.insert(line + '\n');
    }
    for (int file = 0; file < files; ++file) {
      if (lines.count(AddAction(file)) != 1) return state.SkipWithError("a file is not added once");
    }
    state.SetItemsProcessed(state.iterations());
    state.counters["appends_a_version"] = files / static_cast<double>(keys.size() - 1);
  }

 private:
  sim::Model model_;
  std::unique_ptr<sim::ModelServer> server_ =
      sim::ModelServer::Start(model_, {.latency = {kLatency, kLatency}}).value();
  Settings settings_ = {{"endpoint", server_->endpoint()},
                        {"region", "us-east-1"},
                        {"skip_signature", "true"},
                        {"conditional_put", "trust"}};
  Client client_;
};

// Threads append without a pause, and an iteration lasts until one more append is acknowledged.
// Appends share a version only if their `commitInfo` is the same.
void Threads(benchmark::State& state, bool may_share) {
  DistantTable table;
  std::atomic<int> files = 0;
  std::atomic<bool> stop = false;
  std::atomic<bool> failed = false;
  std::mutex mutex;
  std::condition_variable progressed;
  int uncounted = 0;  // Under `mutex`.
  const auto append = [&, log = table.log()] {
    while (!stop) {
      const int file = files++;
      const std::string info =
          fmt::format(R"({{"commitInfo":{{"batch":{}}}}})", may_share ? 0 : file);
      if (!log.Append(AddAction(file) + info).Wait()) failed = true;
      const std::lock_guard lock(mutex);
      ++uncounted;
      progressed.notify_one();
    }
  };
  std::vector<std::thread> threads(kThreads);
  for (std::thread& thread : threads) thread = std::thread(append);
  for ([[maybe_unused]] auto iteration : state) {
    std::unique_lock lock(mutex);
    progressed.wait(lock, [&uncounted] { return uncounted > 0; });
    --uncounted;
  }
  stop = true;
  for (std::thread& thread : threads) thread.join();
  if (failed) return state.SkipWithError("an append failed");
  table.Audit(state, files);
}

// The most that one version an append allows: one write each, and no reads at all.
void BareWrites(benchmark::State& state) {
  DistantTable table;
  const Store store = table.store();
  int files = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const std::string key = fmt::format("_delta_log/{:020}.json", files + 1);
    store.Put(key, AddAction(files++), {.condition = Condition::Absent()}).Wait().value();
  }
  table.Audit(state, files);
}

BENCHMARK_CAPTURE(Threads, grouped, true)->UseRealTime();
BENCHMARK_CAPTURE(Threads, one_version_each, false)->UseRealTime();
BENCHMARK(BareWrites)->UseRealTime();

}  // namespace
}  // namespace tidegate
