#include "sim/goosefs/session.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "sim/goosefs/http2.h"
#include "sim/trickle.h"

namespace tidegate::sim::goosefs {
namespace {

using Ending = Http2Server::Ending;

constexpr std::size_t kMaxMessage = 100 * internal::kMiB;
constexpr std::int64_t kReadWindow = 4 * internal::kMiB;

// One gRPC call.
struct Conversation {
  std::int32_t id = 0;
  Http2Server::Stream* stream = nullptr;
  const Method* method = nullptr;  // Null until it is admitted.
  std::string user;
  std::optional<Model::InFlight> in_flight;
  std::optional<std::string> first_message;
  bool waiting = false;  // For a timer, before which no more input is read.
  bool asked = false;    // The model has had its last request.
  bool started = false;  // The reply's headers have gone.

  // The reply, on its way to the stream.
  Bytes held;
  std::size_t paced = 0;  // How much of `held` a slow download lets go by now.
  Ending ending = Ending::kNothingYet;

  std::shared_ptr<BlockWrite> write;

  // For ReadBlock, as offsets in the block.
  std::int64_t chunk = 0;
  std::int64_t sent = 0;
  std::int64_t acknowledged = 0;
  std::size_t rest_of_frame = 0;

  bool Is(Rpc rpc) const { return method != nullptr && method->rpc == rpc; }
};

std::optional<std::string> TakeMessage(std::string_view& input) {
  if (input.size() < kFramePrefix) return std::nullopt;
  if (input[0] != 0) throw Rejection(GrpcStatus::kInternal, "No compression was agreed on.");
  const std::size_t length = FramedLength(input);
  if (length > kMaxMessage) {
    throw Rejection(GrpcStatus::kResourceExhausted, "The message exceeds the maximum size.");
  }
  if (input.size() < kFramePrefix + length) return std::nullopt;
  std::string message(input.substr(kFramePrefix, length));
  input.remove_prefix(kFramePrefix + length);
  return message;
}

// Hands the stream as much of the reply as its pace and a reader's acknowledgements allow.
void LetGo(Conversation& call) {
  Http2Server::Stream& stream = *call.stream;
  std::size_t size = call.chunk == 0 ? call.paced : 0;
  while (size < call.paced) {
    if (call.rest_of_frame == 0) {
      if (call.sent - call.acknowledged >= kReadWindow) break;
      call.rest_of_frame = kFramePrefix + FramedLength(call.held.view().substr(size));
      call.sent += call.chunk;
    }
    const std::size_t step = std::min(call.rest_of_frame, call.paced - size);
    call.rest_of_frame -= step;
    size += step;
  }
  call.held = call.held.Slice(size);
  call.paced -= size;
  stream.sendable += size;
  stream.ending = call.ending;
}

// Whether the reply is a fault's own body.
bool IsScripted(const Exchange& exchange) {
  return (exchange.Has(Effect::kRefuse) || exchange.Has(Effect::kApplyThenRefuse) ||
          exchange.Has(Effect::kApplyLate) || exchange.Has(Effect::kKeyError)) &&
         exchange.fault->body;
}

class Session final : public Connection, public std::enable_shared_from_this<Session> {
 public:
  Session(Model& model, Node node, std::shared_ptr<Link> link)
      : model_(model), cluster_(model.goosefs()), node_(node), link_(std::move(link)) {}

  Node node() const override { return node_; }
  void ForgetLogins() override { logins_.clear(); }

  void Receive(std::string_view data) override {
    FollowOutages();
    if (closed_) return;
    http_.Receive(data);
    Pump();
  }

  void Close() override {
    if (std::exchange(closed_, true)) return;
    link_->Close();
    cluster_.Release(*this);
  }

 private:
  struct Login {
    std::int32_t stream = 0;
    std::string user;
  };

  void FollowOutages() {
    const Duration now = link_->Now().elapsed;
    const Outage outage = model_.OutageAt(now);
    if (outage.effect) return Close();
    if (outage.until == Duration::max() || outage.until == next_outage_) return;
    next_outage_ = outage.until;
    link_->After(outage.until - now, [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->FollowOutages();
    });
  }

  // Runs `step` after `delay`, unless the call has ended by then.
  void Later(Conversation& call, Duration delay, std::function<void(Conversation&)> step) {
    if (delay <= Duration::zero()) return step(call);
    call.waiting = true;
    link_->After(delay, [weak = weak_from_this(), id = call.id, step = std::move(step)] {
      const auto self = weak.lock();
      if (!self || self->closed_ || !self->calls_.contains(id)) return;
      self->calls_.at(id).waiting = false;
      step(self->calls_.at(id));
      self->Pump();
    });
  }

  void Pump() {
    // The model's hook may run the loop, and so bring more input while a call is being served.
    again_ = true;
    if (std::exchange(pumping_, true)) return;
    while (std::exchange(again_, false) && !closed_) {
      for (auto& [id, stream] : http_.streams()) {
        Conversation& call = calls_[id];
        call.id = id;
        call.stream = &stream;
        // A request that is whole has its effect, even if a reset came on its heels.
        if (!closed_ && (!stream.closed || stream.half_closed)) Advance(call);
        if (stream.closed || stream.half_closed) EndLogin(call);
        LetGo(call);
      }
    }
    pumping_ = false;
    if (closed_) return;
    if (std::string output = http_.TakeOutput(); !output.empty()) link_->Send(std::move(output));
    std::erase_if(calls_, [](const auto& entry) { return entry.second.stream->closed; });
    std::erase_if(http_.streams(), [](const auto& entry) { return entry.second.closed; });
    if (http_.ended()) Close();
  }

  void EndLogin(const Conversation& call) {
    if (!call.Is(Rpc::kAuthenticate)) return;
    std::erase_if(logins_, [&call](const auto& login) { return login.second.stream == call.id; });
  }

  void Advance(Conversation& call) try {
    std::string& input = call.stream->input;
    if (call.method == nullptr && !call.asked) Admit(call);
    if (call.asked && !call.Is(Rpc::kReadBlock)) return input.clear();
    while (!call.waiting && !closed_ && (!call.asked || call.Is(Rpc::kReadBlock))) {
      std::string_view rest = input;
      std::optional<std::string> message = TakeMessage(rest);
      if (message) {
        input.erase(0, input.size() - rest.size());
        OnMessage(call, *std::move(message));
      } else {
        if (call.stream->half_closed && !call.asked) OnHalfClose(call);
        return;
      }
    }
  } catch (const Rejection& rejection) {
    call.stream->input.clear();
    if (!std::exchange(call.asked, true)) Reply(call, {AnswerOf(rejection)});
  }

  void Admit(Conversation& call) {
    const Headers& headers = call.stream->headers;
    if (headers.Get(":method") != "POST" ||
        !headers.Get("content-type").starts_with("application/grpc")) {
      call.asked = true;
      return http_.Start(call.id, 415, {}, /*has_body=*/false);
    }
    const Method* method = FindMethod(headers.Get(":path"));
    const bool nosasl = model_.options().goosefs.nosasl;
    const auto is = [method](Rpc rpc) { return method != nullptr && method->rpc == rpc; };
    if (!is(Rpc::kVersion) && stands_by()) {
      throw Rejection(GrpcStatus::kUnavailable, "This master is on standby.");
    }
    const bool before_login = is(Rpc::kVersion) || (is(Rpc::kAuthenticate) && !nosasl);
    if (!before_login && (method == nullptr || is(Rpc::kAuthenticate) ||
                          node_.master == (is(Rpc::kReadBlock) || is(Rpc::kWriteBlock)))) {
      throw Rejection(GrpcStatus::kUnimplemented,
                      fmt::format("Method not found: {}", headers.Get(":path")));
    }
    if (!before_login && !nosasl) {
      const auto login = logins_.find(headers.Get("channel-id"));
      if (login == logins_.end()) {
        throw Rejection(GrpcStatus::kUnauthenticated, "The channel is not authenticated.");
      }
      call.user = login->second.user;
    }
    call.method = method;
    if (!before_login && !is(Rpc::kWorkerList)) call.in_flight.emplace(model_);
  }

  bool stands_by() const { return node_.master && node_.index != cluster_.leader(); }

  void OnMessage(Conversation& call, std::string message) {
    const Fields fields(message);
    if (call.Is(Rpc::kWriteBlock)) {
      if (!call.write) {
        call.write = std::make_shared<BlockWrite>(fields);
        call.stream->headers.Set(Cluster::kWriteHeader, cluster_.Track(call.write));
      }
      if (call.write->Take(fields)) Ask(call, call.write->TakeStretch(), /*last=*/false);
    } else if (call.Is(Rpc::kReadBlock) && call.asked) {
      call.acknowledged = std::max(call.acknowledged, fields.Number(6));
    } else if (call.Is(Rpc::kReadBlock)) {
      call.chunk = ChunkSizeOf(fields);
      call.sent = call.acknowledged = std::max<std::int64_t>(fields.Number(2), 0);
      Ask(call, std::move(message), /*last=*/true);
    } else if (call.first_message) {
      throw Rejection(GrpcStatus::kInternal, "Too many requests");
    } else {
      call.first_message = message;
      if (!call.Is(Rpc::kAuthenticate)) return;
      logins_.insert_or_assign(std::string(fields.Text(3)), Login{call.id, cluster_.LogIn(fields)});
      Reply(call, {Succeed(Message().Number(1, 1).Frame())});
    }
  }

  void OnHalfClose(Conversation& call) {
    if (!call.stream->input.empty() || (!call.write && !call.first_message)) {
      throw Rejection(GrpcStatus::kInternal, "Half-closed without a whole request");
    }
    if (call.write) return Ask(call, call.write->TakeStretch(), /*last=*/true);
    const std::string message = call.first_message.value_or("");
    if (call.in_flight) return Ask(call, message, /*last=*/true);
    if (call.Is(Rpc::kVersion) && stands_by() && !Fields(message).Flag(2)) {
      throw Rejection(GrpcStatus::kNotFound, "This master is on standby.");
    }
    call.asked = true;
    std::string frames;
    if (call.Is(Rpc::kVersion)) frames = Message().Number(1, 1).Frame();
    if (call.Is(Rpc::kWorkerList)) frames = cluster_.ListWorkers();
    Reply(call, {Succeed(std::move(frames))});
  }

  // Takes one request through the model's faults, limits and log.
  void Ask(Conversation& call, std::string body, bool last) {
    call.asked = last;
    const std::size_t file_bytes = call.write ? body.size() : 0;
    WireRequest request{"POST", std::string(call.stream->headers.Get(":path")),
                        call.stream->headers, std::move(body)};
    request.headers.Set("host", std::string(call.stream->headers.Get(":authority")));
    // Faults go by this to tell whether there is an upload to corrupt.
    request.headers.Set("content-length", std::to_string(file_bytes));
    request.headers.Set(Cluster::kNodeHeader, std::to_string(node_.index));
    request.headers.Set(Cluster::kUserHeader, call.user);
    request.headers.Set(Cluster::kLastHeader, last ? "true" : "");
    const Exchange exchange = model_.Receive(std::move(request), link_->Now());
    const double rate = exchange.Has(Effect::kSlowUpload) ? exchange.fault->bytes_per_second : 0;
    Later(call, internal::FromSeconds(rate > 0 ? static_cast<double>(file_bytes) / rate : 0),
          [this, exchange](Conversation& same) { Land(same, exchange); });
  }

  void Land(Conversation& call, const Exchange& exchange) {
    if (exchange.Has(Effect::kApplyLate)) {
      // The stream will be gone by then, so this keeps the earlier bytes of its write.
      link_->After(exchange.fault->delay, [&model = model_, link = link_, write = call.write,
                                           exchange] { model.ApplyLate(exchange, link->Now()); });
    }
    const Delivery delivery = model_.Respond(exchange, link_->Now());
    if (closed_) return;
    Later(call, delivery.delay, [this, exchange, delivery](Conversation& same) {
      if (!delivery.answer) {
        same.asked = true;
        if (delivery.end == Delivery::End::kHang) return;
        return http_.Reset(same.id, exchange.never_connects());
      }
      if (!IsScripted(exchange)) return Reply(same, delivery);
      ReplyAsScripted(same, *exchange.fault, *delivery.answer);
    });
  }

  void ReplyAsScripted(Conversation& call, const Fault& fault, const Answer& answer) {
    call.asked = true;
    call.chunk = 0;
    if (answer.status == 200) {
      Answer raw = Succeed(std::string(answer.body.view()));
      for (const auto& [name, value] : fault.headers) raw.headers.Set(name, value);
      return Reply(call, {std::move(raw)});
    }
    if (call.started) return http_.Reset(call.id);
    http_.Start(call.id, answer.status, fault.headers, /*has_body=*/true);
    call.ending = Ending::kEndOfStream;
    Queue(call, answer.body, 0);
  }

  // A success leaves the stream open if more requests may follow on it.
  void Reply(Conversation& call, const Delivery& delivery) {
    if (!delivery.answer || call.stream->closed) return;
    const Answer& answer = *delivery.answer;
    const bool failed = answer.headers.Get("grpc-status") != "0";
    if (failed || delivery.end != Delivery::End::kComplete) call.asked = true;
    const bool trailers_only = failed && answer.body.empty() && !call.started;
    Headers headers = {{"content-type", "application/grpc"}};
    for (const auto& [name, value] : answer.headers) {
      if (name == "content-length") continue;
      const bool trails = !trailers_only && (name == "grpc-status" || name == "grpc-message");
      (trails ? call.stream->trailers : headers).Set(name, value);
    }
    if (!std::exchange(call.started, true)) http_.Start(call.id, 200, headers, !trailers_only);
    if (delivery.end == Delivery::End::kClose) call.ending = Ending::kReset;
    if (delivery.end == Delivery::End::kComplete && call.asked) call.ending = Ending::kTrailers;
    Queue(call, answer.body, delivery.bytes_per_second);
  }

  void Queue(Conversation& call, const Bytes& body, double bytes_per_second) {
    const auto join = [&body](const Bytes& before) {
      return before.empty() ? body : Bytes(std::string(before.view()).append(body.view()));
    };
    call.held = join(call.held);
    call.stream->output = join(call.stream->output);
    Trickle(call, bytes_per_second);
  }

  void Trickle(Conversation& call, double bytes_per_second) {
    if (call.paced == call.held.size()) return;
    const Drip drip = NextDrip(call.held.size() - call.paced, bytes_per_second);
    Later(call, drip.wait, [this, drip, bytes_per_second](Conversation& same) {
      same.paced += drip.bytes;
      Trickle(same, bytes_per_second);
    });
    // A reader's acknowledgements have to be read meanwhile.
    if (call.Is(Rpc::kReadBlock)) call.waiting = false;
  }

  Model& model_;
  Cluster& cluster_;
  Node node_;
  std::shared_ptr<Link> link_;
  Http2Server http_;
  std::map<std::int32_t, Conversation> calls_;
  std::map<std::string, Login, std::less<>> logins_;  // By channel id.
  Duration next_outage_{};
  bool closed_ = false;
  bool pumping_ = false;
  bool again_ = false;
};

}  // namespace

std::weak_ptr<Connection> Accept(Model& model, Node node, std::shared_ptr<Link> link) {
  const auto session = std::make_shared<Session>(model, node, std::move(link));
  model.goosefs().Adopt(session);
  return session;
}

}  // namespace tidegate::sim::goosefs
