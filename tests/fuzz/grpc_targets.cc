// Gives a gRPC channel with three open calls any bytes as those of its server.

#include <algorithm>
#include <array>
#include <tuple>

#include "base/text.h"
#include "http/grpc.h"
#include "http/grpc_testing.h"
#include "sim/virtual_loop.h"
#include "tests/fuzz/targets.h"

namespace tidegate::fuzz {
namespace {

namespace h2 = internal::h2;
using internal::Failure;
using internal::GrpcCall;

// HTTP/2's first window. Beyond it, whether a server overruns flow control depends on timing.
constexpr std::size_t kMostServerBytes = 65535;

struct CallOutcome {
  std::vector<std::string> messages;
  std::tuple<Failure, internal::GrpcCode, int, std::string, bool> end;
  bool ok = false;
  bool drained = false;

  bool operator==(const CallOutcome&) const = default;
};
using CallOutcomes = std::array<CallOutcome, 3>;

internal::Task<void> DrainCall(GrpcCall& call, CallOutcome& outcome) {
  while (!outcome.drained) {
    TG_AWAIT(auto message, call.Read(internal::Cancellation()));
    if (message) outcome.messages.push_back(*message);
    outcome.drained = !message;
  }
}

internal::Task<void> WriteToCall(GrpcCall& call, std::string message, int& writes_ended) {
  TG_AWAIT_VOID(call.Write(std::move(message), true, internal::Cancellation()));
  ++writes_ended;
}

// Stream 1 has sent its request, 3 is held by flow control, and 5 has sent only its headers. The
// server sends `input` in pieces of `piece` bytes, and then falls silent.
CallOutcomes PlayServer(std::string_view input, std::size_t piece) {
  sim::VirtualLoop loop;
  h2::Wire wire;
  const internal::ConnectionSettings settings;
  const auto channel = OpenGrpcChannel(loop, wire.MakeSocket(), "server:1", settings);
  std::array<std::unique_ptr<GrpcCall>, 3> calls;
  CallOutcomes outcomes;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    calls[i] = channel->Start("/service/method", {});
    Detach(DrainCall(*calls[i], outcomes[i]));
  }
  int writes_ended = 0;
  Detach(WriteToCall(*calls[0], "request", writes_ended));
  Detach(WriteToCall(*calls[1], std::string(70000, 'x'), writes_ended));
  loop.RunFor({});
  for (std::size_t at = 0; at < input.size(); at += piece) {
    wire.Send(input.substr(at, piece));
    loop.RunFor({});
  }
  loop.RunFor(settings.stall_timeout);

  Require(writes_ended == 2, "every write ends");
  Require(!loop.timers().Next(), "no timer is left");
  std::size_t delivered = 0;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const internal::GrpcEnd* end = calls[i]->end();
    CallOutcome& outcome = outcomes[i];
    Require(end != nullptr && outcome.drained, "every call ends");
    Require(internal::Printable(end->message) == end->message && end->message.size() < 5000,
            "an end's text is printable and bounded");
    Require(end->failure == Failure::kNone || !end->message.empty(), "a failure has words");
    Require(end->sent || outcome.messages.empty(), "a call that was answered counts as sent");
    for (const std::string& message : outcome.messages) delivered += h2::Message(message).size();
    outcome.end = {end->failure, end->code, end->http_status, end->message, end->sent};
    outcome.ok = end->ok();
  }
  Require(delivered <= input.size(), "no more is delivered than came");
  return outcomes;
}

bool RunGrpcFrames(std::string_view input) {
  input = input.substr(0, kMostServerBytes);
  const CallOutcomes whole = PlayServer(input, kMostServerBytes);
  Require(PlayServer(input, 1 + input.size() % 11) == whole, "a split gives the same result");
  return std::ranges::any_of(whole, &CallOutcome::ok);
}

std::vector<std::string> GrpcFrameSeeds() {
  const std::string first = h2::Greeting() + h2::Answer(1, "answer");
  const std::string two = h2::Message("") + h2::Message("two");
  return {
      first + h2::Answer(3, "early") + h2::TrailersOnly(5, "5", "no%20such%0Afile"),
      first + h2::Window(0, 9000) + h2::Window(3, 9000) + h2::Head(3) +
          h2::Data(3, two.substr(0, 7)) + h2::Frame(h2::kPing, 0, 0, "12345678") +
          h2::Data(3, two.substr(7)) + h2::Trailers(3),
      h2::Greeting(h2::MaxStreams(1) + h2::InitialWindow(100)) + h2::Goaway(3, 0, "restart") +
          h2::Reset(3, 7) + h2::Answer(1, "last"),
      first + h2::Frame(h2::kHeaders, 0, 3, h2::Fields({{":status", "503"}})) +
          h2::Frame(h2::kContinuation, h2::kEndHeaders, 3, h2::Fields({{"server", "proxy"}})) +
          h2::Head(5) + h2::Data(5, '\0' + h2::Number(internal::kMaxGrpcMessage + 1)),
      "HTTP/1.1 400 Bad Request\r\n\r\n",
  };
}

}  // namespace

std::vector<Target> GrpcTargets() { return {{"grpc_frames", RunGrpcFrames, GrpcFrameSeeds}}; }

}  // namespace tidegate::fuzz
