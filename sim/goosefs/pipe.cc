#include "sim/goosefs/pipe.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "async/wait.h"
#include "sim/goosefs/session.h"

namespace tidegate::sim::goosefs {
namespace {

using internal::Connected;
using internal::Failure;
using internal::Socket;

// Like a kernel's buffer, so that a client has to wait for OnWritable.
constexpr std::size_t kMaxInTransit = 4 * internal::kMiB;

// What both ends and the events between them share.
struct Pipe {
  // Runs `arrive` half a round trip from now, and after all that went the same way before it.
  void Carry(TimePoint& last_arrival, Callback arrive) {
    last_arrival = std::max(last_arrival, loop.Now() + latency->At(loop.RandomFraction()) / 2);
    loop.timers().Add(last_arrival, std::move(arrive));
  }

  void TellClosed() {
    hung_up = true;
    if (listener != nullptr) std::exchange(listener, nullptr)->OnClosed();
  }

  VirtualLoop& loop;
  std::shared_ptr<const Latency> latency;
  std::weak_ptr<Connection> server;
  Socket::Listener* listener = nullptr;
  TimePoint at_server{};
  TimePoint at_client{};
  std::size_t in_transit = 0;
  bool wants_room = false;
  bool hung_up = false;
};

class ServerEnd final : public Link {
 public:
  explicit ServerEnd(std::shared_ptr<Pipe> pipe) : pipe_(std::move(pipe)) {}

  Moment Now() override { return {pipe_->loop.elapsed()}; }
  void After(Duration delay, std::function<void()> step) override {
    pipe_->loop.timers().Add(pipe_->loop.Now() + delay, std::move(step));
  }
  // The server speaks only after the client has, which is after Listen.
  void Send(std::string data) override {
    pipe_->Carry(pipe_->at_client, [pipe = pipe_, data = std::move(data)] {
      if (pipe->listener != nullptr) pipe->listener->OnData(data);
    });
  }
  void Close() override {
    pipe_->Carry(pipe_->at_client, [pipe = pipe_] { pipe->TellClosed(); });
  }

 private:
  std::shared_ptr<Pipe> pipe_;
};

class ClientEnd final : public Socket {
 public:
  explicit ClientEnd(std::shared_ptr<Pipe> pipe) : pipe_(std::move(pipe)) {}
  ~ClientEnd() override {
    pipe_->listener = nullptr;
    pipe_->Carry(pipe_->at_server, [pipe = pipe_] {
      if (const auto server = pipe->server.lock()) server->Close();
    });
  }

  void Listen(Listener& listener) override {
    pipe_->listener = &listener;
    if (pipe_->hung_up) pipe_->loop.Post([pipe = pipe_] { pipe->TellClosed(); });
  }

  std::size_t Write(std::string_view data) override {
    const std::size_t size = std::min(data.size(), kMaxInTransit - pipe_->in_transit);
    if (size < data.size()) pipe_->wants_room = true;
    if (size == 0) return 0;
    pipe_->in_transit += size;
    pipe_->Carry(pipe_->at_server, [pipe = pipe_, taken = std::string(data.substr(0, size))] {
      pipe->in_transit -= taken.size();
      if (const auto server = pipe->server.lock()) server->Receive(taken);
      if (std::exchange(pipe->wants_room, false) && pipe->listener != nullptr) {
        pipe->listener->OnWritable();
      }
    });
    return size;
  }

 private:
  std::shared_ptr<Pipe> pipe_;
};

std::optional<Node> ListeningNode(Model& model, const std::string& host_port) {
  if (!model.is_goosefs()) return std::nullopt;
  const Cluster& cluster = model.goosefs();
  for (const Node node : cluster.nodes()) {
    const std::string port = fmt::format(":{}", cluster.AddressOf(node).port);
    if (host_port.ends_with(port) && cluster.IsUp(node)) return node;
  }
  return std::nullopt;
}

Connected Join(VirtualLoop& loop, Model& model, std::shared_ptr<const Latency> latency,
               const std::string& host_port) {
  const std::optional<Node> node = ListeningNode(model, host_port);
  if (!node || model.OutageAt(loop.elapsed()).effect) {
    return {nullptr, Failure::kUnreachable, fmt::format("{} refused the connection", host_port)};
  }
  const auto pipe = std::make_shared<Pipe>(Pipe{loop, std::move(latency)});
  pipe->server = Accept(model, *node, std::make_shared<ServerEnd>(pipe));
  return {std::make_unique<ClientEnd>(pipe)};
}

Connected GiveUp(bool cancelled, const std::string& host_port, Duration timeout) {
  if (cancelled) return {nullptr, Failure::kCancelled, "the request was cancelled"};
  return {nullptr, Failure::kConnectTimeout,
          fmt::format("no connection to {} within {} (connect_timeout)", host_port,
                      internal::FormatDuration(timeout))};
}

}  // namespace

internal::Task<Connected> OpenPipe(VirtualLoop& loop, Model& model,
                                   std::shared_ptr<const Latency> latency, std::string host_port,
                                   Duration timeout, internal::Cancellation cancel) {
  const Duration trip = std::min(latency->At(loop.RandomFraction()), timeout);
  TG_AWAIT(internal::Status waited, internal::Sleep(loop, trip, cancel));
  if (waited && trip < timeout) {
    if (model.OutageAt(loop.elapsed()).effect != Effect::kConnectTimeout) {
      co_return Join(loop, model, latency, host_port);
    }
    TG_AWAIT(waited, internal::Sleep(loop, timeout - trip, cancel));
  }
  co_return GiveUp(!waited, host_port, timeout);
}

}  // namespace tidegate::sim::goosefs
