#include "sim/model_transport.h"

#include <algorithm>
#include <utility>

#include "async/wait.h"
#include "sim/goosefs/pipe.h"
#include "sim/trickle.h"

namespace tidegate::sim {
namespace {

using internal::Cancellation;
using internal::Failure;
using internal::Reply;
using internal::Request;
using internal::SendOptions;
using internal::Task;

// A sink gets a body in pieces, as it would from a socket.
constexpr std::size_t kMaxPiece = 64U << 10U;

WireRequest ToWire(const Request& request, const internal::ConnectionSettings& connection) {
  WireRequest wire{request.method, request.Target(), request.headers};
  wire.headers.Set("host", request.host);
  wire.headers.Set("user-agent", connection.user_agent);
  if (!request.body.empty() || request.method == "PUT" || request.method == "POST") {
    wire.headers.Set("content-length", std::to_string(request.body.size()));
  }
  // A copy, or the store would keep the client's buffers alive.
  std::string body;
  request.body.Scan([&body](std::string_view piece) { body += piece; });
  if (!body.empty()) wire.body = std::move(body);
  return wire;
}

Delivery Land(VirtualLoop& loop, Model& model, const Exchange& exchange) {
  if (exchange.Has(Effect::kApplyLate)) {
    loop.timers().Add(loop.Now() + exchange.fault->delay,
                      [&loop, &model, exchange] { model.ApplyLate(exchange, {loop.elapsed()}); });
  }
  return model.Respond(exchange, {loop.elapsed()});
}

// Lets a request arrive that its sender has stopped waiting for.
void LandOrphan(VirtualLoop& loop, Model& model, TimePoint arrival, WireRequest wire) {
  loop.timers().Add(arrival, [&loop, &model, wire = std::move(wire)] {
    const Exchange exchange = model.Receive(wire, {loop.elapsed()});
    if (!exchange.Has(Effect::kSlowUpload) || wire.body.empty()) Land(loop, model, exchange);
  });
}

// One request, from its sender's side. Each step gives the failure that ended it, if one did.
class Attempt {
 public:
  Attempt(VirtualLoop& loop, Model& model, const Request& request, SendOptions options,
          Cancellation cancel)
      : loop_(loop),
        model_(model),
        request_(request),
        options_(std::move(options)),
        cancel_(std::move(cancel)),
        started_(loop.Now()),
        moved_(started_) {}

  Task<Failure> Run(Duration latency) {
    if (cancel_.cancelled()) {
      reply_.sent = false;
      co_return Failure::kCancelled;
    }
    const Model::InFlight in_flight(model_);
    WireRequest wire = ToWire(request_, connection());
    if (!request_.body.status()) co_return Failure::kBroken;
    const TimePoint arrival = started_ + latency / 2;
    TG_AWAIT(Failure failure, WaitForBytes(arrival));
    if (failure != Failure::kNone) {
      LandOrphan(loop_, model_, arrival, std::move(wire));
      co_return failure;
    }
    const Exchange exchange = model_.Receive(std::move(wire), {loop_.elapsed()});
    if (exchange.never_connects()) TG_AWAIT_RETURN(FailToConnect(exchange, latency));
    if (exchange.Has(Effect::kSlowUpload)) {
      TG_AWAIT(failure, UploadSlowly(exchange.fault->bytes_per_second));
      if (failure != Failure::kNone) co_return failure;
    } else if (options_.on_upload && !request_.body.empty()) {
      options_.on_upload(request_.body.size());
    }
    Delivery delivery = Land(loop_, model_, exchange);
    TG_AWAIT(failure, WaitForBytes(loop_.Now() + (latency - latency / 2) + delivery.delay));
    if (failure != Failure::kNone) co_return failure;
    TG_AWAIT_RETURN(Download(delivery));
  }

  Reply Finish(Failure failure) {
    reply_.failure = failure;
    if (failure != Failure::kNone) reply_.problem = Describe(failure);
    return std::move(reply_);
  }

 private:
  const internal::ConnectionSettings& connection() const { return *options_.connection; }

  // Gives `outcome` at `when`, unless it is cancelled first.
  Task<Failure> WaitUntil(TimePoint when, Failure outcome) {
    internal::Signal<Failure> woken(loop_);
    internal::Timer timer(loop_);
    timer.Set(when, [&woken, outcome] { woken.Set(outcome); });
    const internal::CancelWatch watch(cancel_, [&woken] { woken.Set(Failure::kCancelled); });
    co_return co_await woken;
  }

  // For bytes that will move at `when`, which may be too late.
  Task<Failure> WaitForBytes(TimePoint when) {
    const TimePoint stall = moved_ + connection().stall_timeout;
    return when > stall ? WaitUntil(stall, Failure::kStalled) : WaitUntil(when, Failure::kNone);
  }

  Task<Failure> FailToConnect(const Exchange& exchange, Duration latency) {
    model_.Respond(exchange, {loop_.elapsed()});
    reply_.sent = false;
    const Duration refusal = latency + exchange.fault->delay;
    if (exchange.Has(Effect::kRefuseConnection) && refusal <= connection().connect_timeout) {
      return WaitUntil(started_ + refusal, Failure::kUnreachable);
    }
    return WaitUntil(started_ + connection().connect_timeout, Failure::kConnectTimeout);
  }

  Task<Failure> UploadSlowly(double bytes_per_second) {
    for (std::size_t sent = 0; sent < request_.body.size();) {
      const Drip drip = NextDrip(request_.body.size() - sent, bytes_per_second);
      TG_AWAIT(const Failure failure, WaitForBytes(loop_.Now() + drip.wait));
      if (failure != Failure::kNone) co_return failure;
      moved_ = loop_.Now();
      sent += drip.bytes;
      if (options_.on_upload) options_.on_upload(sent);
    }
    co_return Failure::kNone;
  }

  Task<Failure> Download(Delivery& delivery) {
    std::string_view body;
    if (delivery.answer) {
      body = delivery.answer->body.view();
      if (!TakeHead(*delivery.answer)) co_return Failure::kNone;
    }
    while (!body.empty()) {
      const Drip drip = NextDrip(body.size(), delivery.bytes_per_second);
      if (drip.wait > Duration::zero()) {
        TG_AWAIT(const Failure failure, WaitForBytes(loop_.Now() + drip.wait));
        if (failure != Failure::kNone) co_return failure;
      }
      TG_AWAIT(const auto end, TakeBody(body.substr(0, drip.bytes)));
      if (end) co_return *end;
      body.remove_prefix(drip.bytes);
    }
    if (delivery.end == Delivery::End::kHang) TG_AWAIT_RETURN(WaitForBytes(TimePoint::max()));
    co_return delivery.end == Delivery::End::kClose ? Failure::kBroken : Failure::kNone;
  }

  bool streams() const { return options_.sink != nullptr && reply_.response.ok(); }

  // Says whether the body is wanted.
  bool TakeHead(Answer& answer) {
    moved_ = loop_.Now();
    reply_.response.status = answer.status;
    reply_.response.headers = std::move(answer.headers);
    return !streams() || options_.sink->OnHeaders(reply_.response);
  }

  // Gives a value if the transfer ends here.
  Task<std::optional<Failure>> TakeBody(std::string_view data) {
    moved_ = loop_.Now();
    if (!streams()) {
      const std::uint64_t room = options_.max_body - reply_.response.body.size();
      reply_.response.body.append(data.substr(0, room));
      if (data.size() > room) co_return Failure::kTooLarge;
      co_return std::nullopt;
    }
    for (std::size_t at = 0; at < data.size(); at += kMaxPiece) {
      bool go_on = true;
      while (go_on && !cancel_.cancelled() && options_.sink->full()) {
        TG_AWAIT(go_on, options_.sink->WaitForRoom());
        moved_ = loop_.Now();
      }
      if (cancel_.cancelled()) co_return Failure::kCancelled;
      if (!go_on || !options_.sink->OnData(data.substr(at, kMaxPiece))) co_return Failure::kNone;
    }
    co_return std::nullopt;
  }

  std::string Describe(Failure failure) const {
    switch (failure) {
      case Failure::kUnreachable:
        return fmt::format("{} refused the connection; check the endpoint", request_.Origin());
      case Failure::kConnectTimeout:
        return fmt::format("no connection to {} within {} (connect_timeout)", request_.Origin(),
                           internal::FormatDuration(connection().connect_timeout));
      case Failure::kStalled:
        return fmt::format("no byte moved to or from {} for {} (stall_timeout)", request_.Origin(),
                           internal::FormatDuration(connection().stall_timeout));
      case Failure::kTooLarge:
        return fmt::format("the reply from {} is over the limit of {} bytes", request_.Origin(),
                           options_.max_body);
      case Failure::kCancelled:
        return "the request was cancelled";
      default:
        return fmt::format("the connection to {} ended before the reply did", request_.Origin());
    }
  }

  VirtualLoop& loop_;
  Model& model_;
  const Request& request_;
  SendOptions options_;
  Cancellation cancel_;
  TimePoint started_;
  TimePoint moved_;  // When a byte last did.
  Reply reply_;
};

}  // namespace

Task<Reply> ModelTransport::Send(const Request& request, SendOptions options, Cancellation cancel) {
  Attempt attempt(loop_, model_, request, std::move(options), std::move(cancel));
  TG_AWAIT(const Failure failure, attempt.Run(latency_->At(loop_.RandomFraction())));
  co_return attempt.Finish(failure);
}

Task<internal::Connected> ModelTransport::Connect(std::string host_port, Duration timeout,
                                                  Cancellation cancel) {
  return goosefs::OpenPipe(loop_, model_, latency_, std::move(host_port), timeout,
                           std::move(cancel));
}

}  // namespace tidegate::sim
