#include "sim/model_server.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>

#include <atomic>
#include <future>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "base/text.h"
#include "sim/server/goosefs_socket.h"
#include "sim/server/listener.h"
#include "sim/trickle.h"

namespace tidegate::sim {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using Clock = std::chrono::steady_clock;
using ErrorCode = boost::system::error_code;
using Step = std::function<void()>;

constexpr std::size_t kHeadRead = 8U << 10U;
constexpr std::size_t kBodyRead = 256U << 10U;
constexpr std::uint32_t kMaxHead = 64U << 10U;
constexpr std::uint64_t kMaxBody = 5 * internal::kGiB;  // S3's, for one request.

// Parses one request straight into the model's form.
class Parser : public http::basic_parser<true> {
 public:
  Parser() {
    header_limit(kMaxHead);
    body_limit(kMaxBody);
  }

  WireRequest head;
  std::string body;

 private:
  using Text = boost::beast::string_view;

  void on_request_impl(http::verb /*verb*/, Text method, Text target, int /*version*/,
                       ErrorCode& /*error*/) override {
    head = {std::string(method), std::string(target)};
  }
  void on_field_impl(http::field /*field*/, Text name, Text value, ErrorCode& /*error*/) override {
    const std::string lower = internal::Lower(std::string(name));
    const auto earlier = head.headers.Find(lower);
    head.headers.Set(lower, (earlier ? std::string(*earlier) + "," : "") + std::string(value));
  }
  void on_body_init_impl(const boost::optional<std::uint64_t>& length,
                         ErrorCode& /*error*/) override {
    body.reserve(length.value_or(0));
  }
  std::size_t on_body_impl(Text data, ErrorCode& /*error*/) override {
    body.append(data.data(), data.size());
    return data.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text data, ErrorCode& error) override {
    return on_body_impl(data, error);
  }
  void on_response_impl(int /*code*/, Text /*reason*/, int /*version*/,
                        ErrorCode& /*error*/) override {}
  void on_header_impl(ErrorCode& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/,
                            ErrorCode& /*error*/) override {}
  void on_finish_impl(ErrorCode& /*error*/) override {}
};

std::string FormatHead(const Answer& answer, bool keep_alive) {
  const auto reason = http::obsolete_reason(static_cast<http::status>(answer.status));
  std::string head = fmt::format("HTTP/1.1 {} {}\r\n", answer.status, std::string(reason));
  for (const auto& [name, value] : answer.headers) head += fmt::format("{}: {}\r\n", name, value);
  return head + (keep_alive ? "connection: keep-alive\r\n\r\n" : "connection: close\r\n\r\n");
}

class Connection;

// The listening sockets, and what their connections share. For the server's thread alone.
class Front {
 public:
  Front(Model& model, const ServerOptions& options);
  Front(const Front&) = delete;
  Front& operator=(const Front&) = delete;
  ~Front() {
    if (model_.is_goosefs()) model_.goosefs().DropConnections();
  }

  asio::io_context& io() { return io_; }
  Model& model() { return model_; }
  std::set<Connection*>& connections() { return connections_; }
  std::uint16_t port() const;
  Moment Now() const { return {Clock::now() - started_, std::chrono::system_clock::now()}; }
  Duration DrawLatency() { return latency_.At(chance_.Fraction()); }

  Delivery Respond(const Exchange& exchange);
  // Puts the listening sockets in the state that the model's faults ask for, now and from now on.
  ErrorCode FollowOutages();

 private:
  struct Port {
    std::optional<goosefs::Node> node;  // None for HTTP.
    std::unique_ptr<Listener> listener;
  };

  void AddPort(std::optional<goosefs::Node> node, std::uint16_t number);
  ErrorCode Follow(const Port& port, std::optional<Effect> outage);

  Model& model_;
  Latency latency_;
  Chance chance_;
  Clock::time_point started_ = Clock::now();
  std::optional<Outage> outage_;       // The one that the sockets are set up for.
  std::set<Connection*> connections_;  // Outlives io_, whose handlers own them.
  asio::io_context io_{1};
  std::vector<Port> ports_;  // For GooseFS, the masters come first.
  asio::steady_timer outage_timer_{io_};
};

// One client's requests, in turn. It lives as long as one of its operations is pending, so a step
// that starts none closes the socket.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Front& front, Tcp::socket socket)
      : front_(front), socket_(std::move(socket)), timer_(front.io()) {
    front_.connections().insert(this);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { front_.connections().erase(this); }

  void NextRequest() {
    turn_ = std::make_unique<Turn>();
    Parse();
  }

  void CloseIfIdle() {
    ErrorCode ignored;
    if (!turn_->in_flight) socket_.close(ignored);
  }

 private:
  struct Turn {
    Parser parser;
    std::optional<Model::InFlight> in_flight;  // From when the head is whole.
    Exchange exchange;
    bool received = false;
    Clock::time_point received_at;
    Delivery delivery;
  };

  void Parse() {
    Parser& parser = turn_->parser;
    while (!unread_.empty() && !parser.is_done()) {
      ErrorCode error;
      unread_.erase(0, parser.put(asio::buffer(unread_), error));
      if (error == http::error::need_more && unread_.size() <= kMaxHead) break;
      if (error) return Reject(error);
      if (parser.is_header_done() && !turn_->in_flight) return OnHead();
    }
    if (!parser.is_done()) return Wait(UploadLead(), [this] { Read([this] { Parse(); }); });
    OnBody();
  }

  // Only a PUT can be large enough for a fault to need its body still on the way.
  void OnHead() {
    const Parser& parser = turn_->parser;
    turn_->in_flight.emplace(front_.model());
    if (parser.head.method == "PUT") Receive(parser.head);
    if (turn_->exchange.never_connects()) return Respond({});
    if (!internal::EqualsIgnoreCase(parser.head.headers.Get("expect"), "100-continue")) {
      return Parse();
    }
    Write("HTTP/1.1 100 Continue\r\n\r\n", {}, [this] { Parse(); });
  }

  void OnBody() {
    Parser& parser = turn_->parser;
    Bytes& body = (turn_->received ? turn_->exchange.call.request : parser.head).body;
    body = std::move(parser.body);
    if (!turn_->received) Receive(parser.head);
    const Duration half = front_.DrawLatency() / 2;
    Wait(UploadLead() + half, [this, half] { Respond(half); });
  }

  void Receive(const WireRequest& request) {
    turn_->exchange = front_.model().Receive(request, front_.Now());
    turn_->received = true;
    turn_->received_at = Clock::now();
  }

  double upload_rate() const {
    return turn_->exchange.Has(Effect::kSlowUpload) ? turn_->exchange.fault->bytes_per_second : 0;
  }

  // How far the body that has come is ahead of a slow upload's rate.
  Duration UploadLead() const {
    if (upload_rate() <= 0) return {};
    const auto bytes = turn_->parser.body.size() + turn_->exchange.call.request.body.size();
    const Duration due = internal::FromSeconds(static_cast<double>(bytes) / upload_rate());
    return std::max(Duration(), turn_->received_at + due - Clock::now());
  }

  void Respond(Duration way_back) {
    turn_->delivery = front_.Respond(turn_->exchange);
    Wait(way_back + turn_->delivery.delay, [this] {
      const auto& answer = turn_->delivery.answer;
      if (!answer) return End();
      std::string head = FormatHead(*answer, turn_->parser.keep_alive());
      if (turn_->delivery.bytes_per_second > 0) {
        return Write(std::move(head), {}, [this, body = answer->body] { Trickle(body); });
      }
      Write(std::move(head), answer->body, [this] { End(); });
    });
  }

  void Trickle(const Bytes& rest) {
    if (rest.empty()) return End();
    const Drip drip = NextDrip(rest.size(), turn_->delivery.bytes_per_second);
    Wait(drip.wait, [this, rest, size = drip.bytes] {
      Write("", rest.Slice(0, size), [this, rest, size] { Trickle(rest.Slice(size)); });
    });
  }

  void End() {
    const Delivery::End end = turn_->delivery.end;
    if (end == Delivery::End::kHang) return Drain();
    if (end == Delivery::End::kComplete && turn_->parser.keep_alive()) return NextRequest();
    HangUp();
  }

  void Reject(const ErrorCode& error) {
    const Bytes text = fmt::format("The request is not valid HTTP: {}\n", error.message());
    const Answer answer{error == http::error::body_limit ? 413 : 400,
                        {{"content-length", std::to_string(text.size())}}};
    Write(FormatHead(answer, false), text, [this] { HangUp(); });
  }

  // Closing with input unread would reset the connection, and could take back what was written.
  void HangUp() {
    turn_ = std::make_unique<Turn>();
    ErrorCode ignored;
    socket_.shutdown(Tcp::socket::shutdown_send, ignored);
    Drain();
  }

  // Until the client closes.
  void Drain() {
    unread_.clear();
    Read([this] { Drain(); });
  }

  void Read(Step next) {
    const std::size_t most =
        turn_->in_flight ? NextDrip(kBodyRead, upload_rate()).bytes : kHeadRead;
    if (scratch_.size() < most) scratch_.resize(most);
    socket_.async_read_some(
        asio::buffer(scratch_, most),
        [self = shared_from_this(), next = std::move(next)](ErrorCode error, std::size_t size) {
          self->unread_.append(self->scratch_, 0, size);
          if (!error) next();
        });
  }

  void Write(std::string head, const Bytes& body, Step next) {
    writing_ = std::move(head);
    const std::array<asio::const_buffer, 2> buffers = {asio::buffer(writing_),
                                                       asio::buffer(body.data(), body.size())};
    asio::async_write(socket_, buffers,
                      [self = shared_from_this(), body, next = std::move(next)](
                          ErrorCode error, std::size_t /*size*/) {
                        if (!error) next();
                      });
  }

  void Wait(Duration duration, Step next) {
    if (duration <= Duration::zero()) return next();
    timer_.expires_after(duration);
    timer_.async_wait(
        [self = shared_from_this(), next = std::move(next)](ErrorCode /*error*/) { next(); });
  }

  Front& front_;
  Tcp::socket socket_;
  asio::steady_timer timer_;
  std::unique_ptr<Turn> turn_;
  std::string scratch_;
  std::string unread_;
  std::string writing_;
};

Front::Front(Model& model, const ServerOptions& options)
    : model_(model), latency_(options.latency), chance_(model.options().seed) {
  if (!model.is_goosefs()) {
    AddPort(std::nullopt, options.port);
    return;
  }
  const goosefs::Node leader{true, model.goosefs().leader()};
  for (const auto node : model.goosefs().nodes()) AddPort(node, node == leader ? options.port : 0);
}

void Front::AddPort(std::optional<goosefs::Node> node, std::uint16_t number) {
  const auto serve = [this, node](Tcp::socket socket) {
    if (!node) return std::make_shared<Connection>(*this, std::move(socket))->NextRequest();
    ServeGooseFs(model_, std::move(socket),
                 {*node, DrawLatency() / 2, [this] { return Now(); }, [this] { FollowOutages(); }});
  };
  ports_.push_back({node, std::make_unique<Listener>(io_, number, serve)});
}

std::uint16_t Front::port() const {
  return ports_.at(model_.is_goosefs() ? model_.goosefs().leader() : 0).listener->port();
}

Delivery Front::Respond(const Exchange& exchange) {
  if (exchange.Has(Effect::kApplyLate)) {
    auto timer = std::make_shared<asio::steady_timer>(io_, exchange.fault->delay);
    timer->async_wait(
        [this, timer, exchange](ErrorCode /*error*/) { model_.ApplyLate(exchange, Now()); });
  }
  Delivery delivery = model_.Respond(exchange, Now());
  FollowOutages();  // The hook may have added one.
  return delivery;
}

ErrorCode Front::FollowOutages() {
  const Duration now = Now().elapsed;
  const Outage outage = model_.OutageAt(now);
  ErrorCode error;
  for (const Port& port : ports_) {
    if (const ErrorCode failure = Follow(port, outage.effect)) error = failure;
  }
  const bool same_effect = outage_ && outage_->effect == outage.effect;
  if (!error && same_effect && outage_->until == outage.until) return {};
  if (!same_effect && outage.effect) {
    for (Connection* connection : connections_) connection->CloseIfIdle();
    if (model_.is_goosefs()) model_.goosefs().DropConnections();
  }
  outage_ = error ? std::nullopt : std::optional(outage);
  outage_timer_.expires_after(error ? kSocketRetry
                                    : std::min(outage.until - now, internal::kLongestWait));
  outage_timer_.async_wait([this](ErrorCode cancelled) {
    if (!cancelled) FollowOutages();
  });
  return error;
}

ErrorCode Front::Follow(const Port& port, std::optional<Effect> outage) {
  if (!port.node) return port.listener->Follow(outage);
  goosefs::Cluster& cluster = model_.goosefs();
  if (!cluster.IsUp(*port.node)) outage = Effect::kRefuseConnection;
  const ErrorCode error = port.listener->Follow(outage);
  cluster.SetAddress(*port.node, {"127.0.0.1", port.listener->port()});
  return error;
}

class Server final : public ModelServer {
 public:
  explicit Server(std::unique_ptr<Front> front)
      : model_(front->model()),
        port_(front->port()),
        front_(std::move(front)),
        thread_([this] { Run(); }) {}
  ~Server() override { Server::Stop(); }

  std::uint16_t port() const override { return port_; }

  void WithModel(const std::function<void(Model&)>& use) override {
    const std::lock_guard lock(mutex_);
    if (!front_) return use(model_);
    std::packaged_task<void()> task([this, &use] {
      model_.Advance(front_->Now());
      use(model_);
      front_->FollowOutages();
      port_ = front_->port();
    });
    std::future<void> done = task.get_future();
    asio::post(front_->io(), [task = std::move(task)]() mutable { task(); });
    done.get();
  }

  void Stop() override {
    const std::lock_guard lock(mutex_);
    if (!front_) return;
    front_->io().stop();
    thread_.join();
    front_.reset();
  }

 private:
  // The outage timer is always pending, so only Stop ends this.
  void Run() {
    while (!front_->io().stopped()) {
      try {
        front_->io().run();
      } catch (const std::exception& exception) {
        fmt::print(stderr, "model store: dropped a connection: {}\n", exception.what());
      }
    }
  }

  Model& model_;
  std::atomic<std::uint16_t> port_;
  std::mutex mutex_;
  std::unique_ptr<Front> front_;
  std::thread thread_;
};

}  // namespace

Result<std::unique_ptr<ModelServer>> ModelServer::Start(Model& model, ServerOptions options) {
  auto front = std::make_unique<Front>(model, options);
  if (const ErrorCode error = front->FollowOutages()) {
    return internal::MakeError(Code::kFailed,
                               "cannot listen on 127.0.0.1:{}: {}; choose another port",
                               options.port, error.message());
  }
  return std::make_unique<Server>(std::move(front));
}

}  // namespace tidegate::sim
