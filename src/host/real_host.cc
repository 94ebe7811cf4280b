#include <openssl/crypto.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <string_view>
#include <utility>

#include "async/user_code.h"
#include "host/fork.h"
#include "host/host.h"
#include "host/real_loop.h"
#include "host/threaded_transport.h"
#include "host/threads.h"

namespace tidegate::internal {
namespace {

// By default OpenSSL frees its tables at exit, under the feet of a client's threads. Only its
// first initialisation can prevent that, so this one happens when the library is loaded.
[[gnu::constructor]] void KeepOpenSslAtExit() {
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

constexpr int kFewestWorkers = 4;
constexpr int kMostWorkers = 16;
// With more, the limit is the loop, which copies every byte that they receive.
constexpr int kMostNetworkThreads = 7;

int UsableCores() {
  cpu_set_t cores;
  // It fails if the machine has more cores than the set can hold.
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

class RealHost final : public Host {
 public:
  explicit RealHost(int cores)
      : workers_(backlog_, std::clamp(cores, kFewestWorkers, kMostWorkers)),
        transport_(MakeThreadedTransport(loop_, backlog_, workers_,
                                         std::min(cores - 1, kMostNetworkThreads))) {}

  ~RealHost() override {
    backlog_.WaitUntilEmpty();
    // Closing a TLS connection writes to it, which only the host's threads can do safely.
    loop_.Post([this] { transport_.reset(); });
    backlog_.WaitUntilEmpty();
  }

  Loop& loop() override { return loop_; }
  Transport& transport() override { return *transport_; }

  Environment environment() override {
    Environment::Variables variables;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
      const std::string_view text = *entry;
      const std::size_t equals = text.find('=');
      if (equals == std::string_view::npos) continue;
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
    return Environment(std::move(variables));
  }

  void UseWorkers(int count) override {
    const std::lock_guard lock(mutex_);
    workers_asked_ = std::max(workers_asked_, count);
    workers_.SetWidth(workers_asked_);
  }

  void RunCallback(Callback callback) override { loop_.Hand(callbacks_, std::move(callback)); }

  // A job that blocks here gives its place to the next one, and afterwards goes on without asking
  // for it back: the next one may be waiting for a lock that this one holds.
  bool Wait(const Latch& latch, std::optional<Duration> limit) override {
    if (latch.is_set()) return true;
    if (limit && *limit <= Duration::zero()) return false;
    const ForkDelay::Lifted lifted;
    const MayBlock blocking;
    return latch.Block(limit);
  }

  void RunOutside(Callback callback) override {
    if (loop_.OwnsThisThread() || workers_.OwnsThisThread() || callbacks_.OwnsThisThread()) {
      StartThread(std::move(callback)).detach();
    } else {
      callback();
    }
  }

 private:
  std::mutex mutex_;
  int workers_asked_ = 1;
  Backlog backlog_;
  ThreadPool workers_;
  ThreadPool callbacks_{backlog_, 1};
  RealLoop loop_{backlog_, workers_};
  std::unique_ptr<Transport> transport_;
};

}  // namespace

std::shared_ptr<Host> MakeRealHost(std::optional<int> cores) {
  return std::make_shared<RealHost>(cores ? *cores : UsableCores());
}

}  // namespace tidegate::internal
