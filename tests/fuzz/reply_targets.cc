// The readers of each provider's replies, reached through the real client in virtual time. An
// input is a byte that picks a verb, a byte that picks one of its requests, and the reply to that
// request as it would cross the wire. The model store answers the others, and gives the seeds.

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include "api/hosted_client.h"
#include "base/text.h"
#include "host/reply_reader.h"
#include "sim/model_transport.h"
#include "sim/virtual_host.h"
#include "tests/fuzz/targets.h"
#include "tests/profiles.h"
#include "tidegate/tidegate.h"

namespace tidegate::fuzz {
namespace {

using internal::Failure;
using internal::Reply;
using internal::Request;
using internal::SendOptions;

// Frames the body as libcurl would.
Reply ReadWire(std::string_view wire, const Request& request, const SendOptions& options) {
  internal::ReplyReader reader(options);
  Reply& reply = reader.reply();
  while (reply.response.status == 0) {
    const std::size_t end = wire.find('\n');
    if (end == std::string_view::npos) return {.failure = Failure::kBroken, .problem = "no reply"};
    if (!reader.OnHeaderLine(wire.substr(0, end + 1))) return reply;
    wire.remove_prefix(end + 1);
  }
  if (request.method == "HEAD") return reply;
  const auto length =
      internal::ParseUnsigned(reply.response.headers.Get("content-length")).value_or(wire.size());
  if (reader.OnBody(wire.substr(0, length)) && wire.size() < length) {
    reply.failure = Failure::kBroken;
    reply.problem = "the body was cut short";
  }
  return reply;
}

// A document goes without its length, so that it can grow and shrink.
std::string WriteWire(const internal::Response& response, bool with_length) {
  std::string wire = fmt::format("HTTP/1.1 {} X\r\n", response.status);
  for (const auto& [name, value] : response.headers) {
    if (with_length || name != "content-length") wire += fmt::format("{}: {}\r\n", name, value);
  }
  return wire + "\r\n" + response.body;
}

// Keeps the model's replies, and puts `forged` in the place of one.
class ForgingTransport : public internal::Transport {
 public:
  ForgingTransport(sim::VirtualLoop& loop, sim::Model& model) : model_(loop, model) {}

  internal::Task<Reply> Send(const Request& request, SendOptions options,
                             internal::Cancellation cancel) override {
    SendOptions whole = options;
    whole.sink = nullptr;
    TG_AWAIT(Reply reply, model_.Send(request, whole, cancel));
    if (reply.failure != Failure::kNone) co_return reply;
    const bool is_object = options.sink != nullptr && reply.response.ok();
    const bool forges = forged_at == replies.size();
    replies.push_back(WriteWire(reply.response, is_object || request.method == "HEAD"));
    co_return ReadWire(forges ? forged : replies.back(), request, options);
  }

  internal::Task<internal::Connected> Connect(std::string host_port, internal::Duration timeout,
                                              internal::Cancellation cancel) override {
    TG_AWAIT(internal::Connected connected, model_.Connect(host_port, timeout, cancel));
    if (connected.socket) {
      connected.socket = std::make_unique<ForgingSocket>(*this, std::move(connected.socket));
    }
    co_return connected;
  }

  std::optional<std::size_t> forged_at;
  std::string forged;
  std::vector<std::string> replies;

 private:
  // Each run of bytes that arrives counts as a reply.
  class ForgingSocket : public internal::Socket, internal::Socket::Listener {
   public:
    ForgingSocket(ForgingTransport& owner, std::unique_ptr<Socket> real)
        : owner_(owner), real_(std::move(real)) {}

    void Listen(Socket::Listener& listener) override {
      listener_ = &listener;
      real_->Listen(*this);
    }
    std::size_t Write(std::string_view data) override { return real_->Write(data); }
    void OnData(std::string_view data) override {
      const bool forges = owner_.forged_at == owner_.replies.size();
      owner_.replies.emplace_back(data);
      listener_->OnData(forges ? owner_.forged : data);
    }
    void OnWritable() override { listener_->OnWritable(); }
    void OnClosed() override { listener_->OnClosed(); }

   private:
    ForgingTransport& owner_;
    std::unique_ptr<Socket> real_;
    Socket::Listener* listener_ = nullptr;
  };

  sim::ModelTransport model_;
};

template <class T>
Result<T> Ended(const Future<T>& future) {
  Require(future.WaitFor(std::chrono::hours(1)), "a call ends within its timeout");
  return future.Wait();
}

constexpr std::size_t kSmallPart = 256 << 10;

bool GetRange(const Store& store) {
  const auto got = Ended(store.Get("d/a", {.range = {2, 5}}));
  Require(!got || got->bytes.size() <= 5, "a read gives no more than its range");
  return Accepted(got);
}

bool ListPages(const Store& store) {
  ListOptions options{.prefix = "d/", .delimiter = "/", .page_size = 2};
  for (int pages = 0; pages < 2; ++pages) {
    const auto page = Ended(store.List(options));
    if (!Accepted(page)) return false;
    for (const ObjectInfo& object : page->objects) {
      Require(object.key.starts_with("d/"), "a listing keeps to its prefix");
    }
    options.page = page->next_page;
  }
  return true;
}

bool DeleteBatch(const Store& store) {
  const auto results = Ended(store.DeleteMany({"d/a", "missing", "d/b &"})).value();
  Require(results.size() == 3 && results[1].key == "missing", "each key has its result");
  return std::all_of(results.begin(), results.end(),
                     [](const DeleteResult& one) { return Accepted(one.result); });
}

bool WriteParts(const Store& store) {
  Writer writer = store.OpenWriter("large").value();
  return Accepted(Ended(writer.Write(std::string(kSmallPart + 1, 'x')))) &&
         Accepted(Ended(writer.Finish()));
}

constexpr std::array<bool (*)(const Store&), 11> kVerbs = {
    GetRange,
    ListPages,
    DeleteBatch,
    WriteParts,
    [](const Store& store) { return Accepted(Ended(store.Get("d/a"))); },
    [](const Store& store) { return Accepted(Ended(store.Get("missing"))); },
    [](const Store& store) { return Accepted(Ended(store.Head("d/a"))); },
    [](const Store& store) { return Accepted(Ended(store.Put("new", "x"))); },
    [](const Store& store) {
      return Accepted(Ended(store.Put("d/a", "x", {Condition::Absent()})));
    },
    [](const Store& store) { return Accepted(Ended(store.Copy("d/a", "copy"))); },
    [](const Store& store) { return Accepted(Ended(store.Delete("d/a"))); },
};

// A fresh client and model.
struct Stage {
  explicit Stage(const test::Profile& provider) : profile(provider), model(provider.model) {
    for (const char* key : {"d/a", "d/b &", "d/c/d"})
      model.Put(profile.bucket(), key, "0123456789");
  }

  bool Run(std::size_t verb) {
    Settings settings = profile.settings;
    settings.insert(profile.keys.begin(), profile.keys.end());
    settings["timeout"] = "10m";
    settings["conditional_put"] = "trust";
    // Where parts must be larger, WriteParts is a single request.
    settings["part_size"] = std::to_string(std::max(kSmallPart, profile.part_size));
    const Client client = internal::MakeClient(std::make_shared<sim::VirtualHost>(loop, transport));
    const bool accepted =
        kVerbs.at(verb % kVerbs.size())(client.Open(profile.url, settings).value());
    loop.RunFor(std::chrono::minutes(1));  // For what is cleaned up afterwards.
    return accepted;
  }

  const test::Profile& profile;
  sim::VirtualLoop loop;
  sim::Model model;
  ForgingTransport transport{loop, model};
};

bool RunForged(const test::Profile& profile, std::string_view input) {
  if (input.size() < 2) return false;
  Stage stage(profile);
  stage.transport.forged_at = static_cast<unsigned char>(input[1]);
  stage.transport.forged = input.substr(2);
  return stage.Run(static_cast<unsigned char>(input[0]));
}

std::vector<std::string> RecordReplies(const test::Profile& profile) {
  std::vector<std::string> seeds;
  for (std::size_t verb = 0; verb < kVerbs.size(); ++verb) {
    Stage stage(profile);
    if (kVerbs.at(verb) == GetRange) {
      const sim::Refusal& throttle = profile.throttles.front();
      stage.model.AddFault({.times = 1,
                            .status = throttle.status,
                            .code = throttle.code,
                            .headers = {{"Retry-After", "2"}}});
    }
    stage.Run(verb);
    char number = 0;
    for (const std::string& reply : stage.transport.replies) {
      seeds.push_back(std::string{static_cast<char>(verb), number++} + reply);
    }
  }
  return seeds;
}

}  // namespace

std::vector<Target> ReplyTargets() {
  std::vector<Target> targets;
  // The other stores that speak S3 have no reader of their own. OSS takes small parts.
  for (const std::string name : {"s3", "oss", "cos", "gcs", "azure", "adls", "hf", "goosefs"}) {
    const test::Profile& profile = test::ProfileNamed(name);
    targets.push_back({"replies_" + name,
                       [&profile](std::string_view input) { return RunForged(profile, input); },
                       [&profile] { return RecordReplies(profile); }, 100});
  }
  return targets;
}

}  // namespace tidegate::fuzz
