#include "tests/faults/rig.h"

#include <cstring>

#include "api/hosted_client.h"
#include "sim/virtual_host.h"

namespace tidegate::sim {
namespace {

ModelOptions Logged(ModelOptions options) {
  options.keep_log = true;
  return options;
}

}  // namespace

Rig::Rig(const test::Profile& provider)
    : profile(provider), model(Logged(provider.model)), client(MakeClient()) {}

Client Rig::MakeClient(CredentialsCallback credentials) {
  const internal::Environment environment(
      internal::Environment::Variables{{"AWS_EC2_METADATA_DISABLED", "true"}});
  return internal::MakeClient(std::make_shared<VirtualHost>(loop, transport, environment),
                              {.on_event = [this](const Event& event) { events.push_back(event); },
                               .credentials = std::move(credentials)});
}

void Rig::PretendSizeForPartCopies(std::uint64_t size) {
  Fault head{.ops = {Op::kHead}, .effect = Effect::kDelayReply};
  head.headers.Set("content-length", std::to_string(size));
  model.AddFault(head);
  model.AddFault({.ops = {Op::kCopyPart},
                  .status = 200,
                  .body = "<CopyPartResult><ETag>p</ETag></CopyPartResult>"});
  model.AddFault(
      {.ops = {Op::kCompleteUpload},
       .status = 200,
       .body = "<CompleteMultipartUploadResult><ETag>e</ETag></CompleteMultipartUploadResult>"});
}

Store Rig::Open(const Settings& settings, const std::string& url) {
  return Open(client, settings, url);
}

Store Rig::Open(const Client& through, const Settings& settings, const std::string& url) {
  return through.Open(url.empty() ? profile.url : url, WithOwnSettings(settings)).value();
}

Settings Rig::WithOwnSettings(Settings all) const {
  all.insert(profile.settings.begin(), profile.settings.end());
  all.insert(profile.keys.begin(), profile.keys.end());
  all.emplace("part_size", std::to_string(profile.part_size));
  std::erase_if(all, [](const auto& setting) { return setting.second.empty(); });
  return all;
}

std::vector<Event> Rig::Events(Event::Kind kind) {
  loop.RunFor(0s);
  std::vector<Event> matching = events;
  std::erase_if(matching, [kind](const Event& event) { return event.kind != kind; });
  return matching;
}

const Rig::Load& Rig::KeepPutting(const Store& store, int callers) {
  model.options().keep_log = false;
  outstanding_.resize(static_cast<std::size_t>(callers));
  for (int caller = 0; caller < callers; ++caller) PutAgain(store, caller);
  return load_;
}

void Rig::PutAgain(const Store& store, int caller) {
  auto& future = outstanding_[static_cast<std::size_t>(caller)];
  future = store.Put(std::to_string(caller), "x");
  future->OnDone([this, store, caller](const Result<PutResult>& result) {
    if (load_.stopped) return;
    ++(result ? load_.succeeded : load_.failed);
    PutAgain(store, caller);
  });
}

void Rig::TearDown() {
  load_.stopped = true;
  for (const auto& future : outstanding_) future->Cancel();
  loop.RunFor(1min);
}

std::string Pattern(std::size_t size, unsigned seed) {
  std::string bytes(size + 8, '\0');
  std::uint64_t state = seed;
  for (std::size_t at = 0; at < size; at += 8) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    std::memcpy(bytes.data() + at, &state, 8);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace tidegate::sim
