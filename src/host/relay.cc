#include "host/relay.h"

#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "async/task_group.h"
#include "async/wait.h"

namespace tidegate::internal {
namespace {

constexpr std::size_t kBatchBytes = std::size_t{128} * 1024;
// The most that libcurl gives at once, and so the most by which a sink is filled past `full`.
constexpr std::size_t kPieceBytes = std::size_t{16} * 1024;

// One attempt, with a side on each thread. The sides share no state, and talk through posts, which
// arrive in order. The body travels in two buffers: the network thread fills one while the loop
// empties the other, and the transfer pauses when both are full.
class Relay final : public BodySink, public std::enable_shared_from_this<Relay> {
 public:
  Relay(Loop& loop, Loop& network, SendOptions options)
      : loop_(loop), network_(network), options_(std::move(options)) {}

  Task<Reply> Run(Transport& transport, const Request& request, Cancellation cancel) {
    Tell(network_, [this, &transport, &request] { Detach(Send(transport, request)); });
    const CancelWatch watch(cancel, [&] {
      Stop({Failure::kCancelled, cancel.reason().message()});
    });
    while (true) {
      if (batch_) {
        TG_AWAIT_VOID(Deliver(*batch_));
        Tell(network_, [this, empty = *std::exchange(batch_, {})]() mutable {
          OnBatchReturned(std::move(empty));
        });
      } else if (reply_) {
        break;
      } else {
        TG_AWAIT_VOID(arrived_.Wait({}));
      }
    }
    TG_AWAIT_VOID(Deliver(last_batch_));
    if (stopped_) std::tie(reply_->failure, reply_->problem) = *stopped_;
    options_ = {};  // Either thread may be the one to destroy this.
    co_return std::move(*reply_);
  }

 private:
  template <class Message>
  void Tell(Loop& side, Message message) {
    side.Post([alive = shared_from_this(), message = std::move(message)]() mutable { message(); });
  }

  // The loop's side.

  void Stop(std::pair<Failure, std::string> outcome) {
    if (stopped_) return;
    stopped_ = std::move(outcome);
    Tell(network_, [this] { abort_.Cancel({Code::kCancelled, "stopped"}); });
  }

  Task<void> Deliver(std::string_view data) {
    BodySink* const sink = options_.sink;
    while (!data.empty() && !stopped_) {
      if (sink->full()) {
        TG_AWAIT(const bool go_on, sink->WaitForRoom());
        if (!go_on) Stop({});
      } else {
        const std::string_view piece = data.substr(0, kPieceBytes);
        data.remove_prefix(piece.size());
        Feed([&] { return sink->OnData(piece); });
      }
    }
  }

  template <class Call>
  void Feed(Call call) {
    try {
      if (!stopped_ && !call()) Stop({});
    } catch (const std::bad_alloc&) {
      Stop({Failure::kTooLarge, "there is not enough memory for the reply"});
    }
  }

  // The network thread's side.

  Task<void> Send(Transport& transport, const Request& request) {
    const auto alive = shared_from_this();
    SendOptions options{.connection = options_.connection,
                        .sink = options_.sink == nullptr ? nullptr : this,
                        .max_body = options_.max_body};
    if (options_.on_upload) {
      options.on_upload = [this](std::uint64_t sent) {
        Tell(loop_, [this, sent] {
          if (!stopped_) options_.on_upload(sent);
        });
      };
    }
    if (options_.on_queue_moved) {
      options.on_queue_moved = [this] {
        Tell(loop_, [this] {
          if (!stopped_) options_.on_queue_moved();
        });
      };
    }
    TG_AWAIT(Reply reply, transport.Send(request, std::move(options), abort_.token()));
    Tell(loop_, [this, reply = std::move(reply), rest = std::exchange(filling_, {})]() mutable {
      reply_ = std::move(reply);
      last_batch_ = std::move(rest);
      arrived_.NotifyOne();
    });
  }

  bool OnHeaders(const Response& response) override {
    Tell(loop_, [this, response] {
      head_ = response;
      Feed([this] { return options_.sink->OnHeaders(head_); });
    });
    return true;
  }

  // What comes in one turn of the network thread makes one batch, to spare the loop wake-ups.
  bool OnData(std::string_view data) override {
    if (filling_.empty()) {
      filling_.reserve(kBatchBytes);
      if (spare_) Tell(network_, [this] { Flush(); });
    }
    filling_.append(data);
    if (full()) Flush();
    return true;
  }

  bool full() const override { return filling_.size() + kPieceBytes > kBatchBytes; }

  Task<bool> WaitForRoom() override {
    while (full() && !abort_.token().cancelled()) TG_AWAIT_VOID(room_.Wait(abort_.token()));
    co_return !full();
  }

  void Flush() {
    if (filling_.empty() || !spare_) return;
    Tell(loop_, [this, batch = std::exchange(filling_, *std::exchange(spare_, {}))]() mutable {
      batch_ = std::move(batch);
      arrived_.NotifyOne();
    });
  }

  void OnBatchReturned(std::string buffer) {
    buffer.clear();
    spare_ = std::move(buffer);
    Flush();
    room_.NotifyOne();
  }

  Loop& loop_;
  Loop& network_;
  SendOptions options_;  // The network thread reads it only as it starts.

  // The loop's.
  Notifier arrived_{loop_};
  Response head_;
  std::optional<std::string> batch_;
  std::string last_batch_;
  std::optional<Reply> reply_;
  std::optional<std::pair<Failure, std::string>> stopped_;  // What to report in place of the abort.

  // The network thread's.
  CancelSource abort_;
  Notifier room_{network_};
  std::string filling_;
  std::optional<std::string> spare_{std::in_place};  // Absent while the loop has it.
};

}  // namespace

Task<Reply> SendThrough(Loop& loop, Loop& network, Transport& transport, const Request& request,
                        SendOptions options, Cancellation cancel) {
  const auto relay = std::make_shared<Relay>(loop, network, std::move(options));
  TG_AWAIT_RETURN(relay->Run(transport, request, std::move(cancel)));
}

}  // namespace tidegate::internal
