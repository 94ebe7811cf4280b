#include "host/threaded_transport.h"

#include <algorithm>
#include <list>
#include <optional>
#include <system_error>
#include <utility>

#include "async/descriptor_budget.h"
#include "base/text.h"
#include "host/curl_options.h"
#include "host/fork.h"
#include "host/relay.h"
#include "host/tcp_socket.h"

namespace tidegate::internal {
namespace {

constexpr std::uint64_t kBulkBytes = kMiB;
// A network thread holds seven descriptors, and cannot reuse the idle connections of another. With
// fewer than this to spare, one pool of connections makes better use of them.
constexpr int kDescriptorsForThreads = 128;

// Of "bytes=first-last" or "bytes=-length". Absent if the range is open or missing.
std::optional<std::uint64_t> RangeLength(std::string_view range) {
  range.remove_prefix(range.find('=') + 1);
  const std::size_t dash = range.find('-');
  const auto first = ParseUnsigned(range.substr(0, dash));
  const auto last = ParseUnsigned(range.substr(dash + 1));
  return first && last ? *last - *first + 1 : last;
}

class NetworkThread {
 public:
  NetworkThread(Backlog& backlog, ThreadPool& workers) : loop_(backlog, workers) {
    transport_ = MakeCurlTransport(loop_);
  }
  NetworkThread(const NetworkThread&) = delete;
  NetworkThread& operator=(const NetworkThread&) = delete;
  ~NetworkThread() {
    loop_.Post([this] { transport_.reset(); });
  }

  Task<Reply> Send(Loop& from, const Request& request, SendOptions options, Cancellation cancel) {
    return SendThrough(from, loop_, *transport_, request, std::move(options), std::move(cancel));
  }

 private:
  std::unique_ptr<Transport> transport_;
  RealLoop loop_;  // Last, so that its thread has ended before the rest goes.
};

class ThreadedTransport final : public Transport {
 public:
  ThreadedTransport(RealLoop& loop, Backlog& backlog, ThreadPool& workers, int threads)
      : loop_(loop), backlog_(backlog), workers_(workers), most_lanes_(threads + 1) {}
  ~ThreadedTransport() override {
    const ForkDelay::Lifted lifted;
    lanes_.clear();
  }

  Task<Reply> Send(const Request& request, SendOptions options, Cancellation cancel) override {
    if (!request.tls || most_lanes_ == 1 || cancel.cancelled()) {
      return direct_->Send(request, std::move(options), std::move(cancel));
    }
    return SendTls(request, std::move(options), std::move(cancel));
  }

  Task<Connected> Connect(std::string host_port, Duration timeout, Cancellation cancel) override {
    return ConnectTcp(loop_, std::move(host_port), timeout, std::move(cancel));
  }

 private:
  struct Lane {
    std::unique_ptr<NetworkThread> thread;  // Null for the loop itself.
    int bulk_transfers = 0;
  };

  Task<Reply> SendTls(const Request& request, SendOptions options, Cancellation cancel) {
    bool* const last_was_bulk = HistoryOf(request, options);
    const bool bulk = last_was_bulk != nullptr ? *last_was_bulk : request.body.size() >= kBulkBytes;
    Lane& lane = bulk ? ChooseLane() : lanes_.front();
    lane.bulk_transfers += bulk ? 1 : 0;
    TG_AWAIT(Reply reply,
             lane.thread ? lane.thread->Send(loop_, request, std::move(options), std::move(cancel))
                         : direct_->Send(request, std::move(options), std::move(cancel)));
    lane.bulk_transfers -= bulk ? 1 : 0;
    if (last_was_bulk != nullptr && reply.response.ok()) {
      const auto length = ParseUnsigned(reply.response.headers.Get("content-length"));
      *last_was_bulk = length.value_or(0) >= kBulkBytes;
    }
    co_return std::move(reply);
  }

  // A download's size is unknown until it runs, since a range may reach past the object's end. So
  // one that may be bulk is taken to be like the last of its kind. Null for any other request.
  bool* HistoryOf(const Request& request, const SendOptions& options) {
    if (options.sink == nullptr || request.method != "GET") return nullptr;
    const auto length = RangeLength(RangeOf(request));
    if (!length) return &last_unbounded_was_bulk_;
    return *length >= kBulkBytes ? &last_range_was_bulk_ : nullptr;
  }

  // The first lane with room, so that few threads and their connections stay in use.
  Lane& ChooseLane() {
    if (DescriptorsToKeep(loop_) < kDescriptorsForThreads) return lanes_.front();
    for (Lane& lane : lanes_) {
      if (lane.bulk_transfers < kBulkTransfersPerThread) return lane;
    }
    if (std::ssize(lanes_) < most_lanes_) {
      try {
        return lanes_.emplace_back(Lane{std::make_unique<NetworkThread>(backlog_, workers_)});
      } catch (const std::system_error&) {
        most_lanes_ = static_cast<int>(lanes_.size());  // The system has no more threads to give.
      }
    }
    return *std::ranges::min_element(lanes_, {}, &Lane::bulk_transfers);
  }

  RealLoop& loop_;
  Backlog& backlog_;
  ThreadPool& workers_;
  int most_lanes_;
  std::unique_ptr<Transport> direct_ = MakeCurlTransport(loop_);
  std::list<Lane> lanes_ = std::list<Lane>(1);
  bool last_range_was_bulk_ = true;
  bool last_unbounded_was_bulk_ = false;
};

}  // namespace

std::unique_ptr<Transport> MakeThreadedTransport(RealLoop& loop, Backlog& backlog,
                                                 ThreadPool& workers, int threads) {
  return std::make_unique<ThreadedTransport>(loop, backlog, workers, threads);
}

}  // namespace tidegate::internal
