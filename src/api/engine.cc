#include "api/engine.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <exception>

#include "async/user_code.h"
#include "base/url_secrets.h"
#include "commit/committer.h"
#include "host/fork.h"
#include "providers/file/file_provider.h"
#include "providers/memory/memory_provider.h"
#include "providers/remote.h"
#include "retry/pacer.h"
#include "store/probe.h"

namespace tidegate::internal {
namespace {

// About what GCS's 1,000 writes a second, or S3's 3,500, keep in flight inside a region.
constexpr int kWideFirstWindow = 64;

// Stores allow more reads than writes, and a refused read has cost no upload.
PaceSettings WithSlowStarts(PaceSettings pace, bool has_published_limits) {
  pace.rates[static_cast<std::size_t>(RequestClass::kRead)].ramps_fast = true;
  if (!has_published_limits) return pace;
  for (RateSettings& rates : pace.rates) rates.first_window = kWideFirstWindow;
  return pace;
}

// Runs a user's code, and gives the text of what it threw.
std::optional<std::string> Contain(const Callback& callback) {
  try {
    callback();
    return std::nullopt;
  } catch (const std::exception& exception) {
    return exception.what();
  } catch (...) {
    return "an exception of unknown type";
  }
}

// The same options, where `credentials` takes no worker and `on_event` is shown no secret.
ClientOptions Guarded(ClientOptions options) {
  if (options.credentials) {
    options.credentials = [ask = std::move(options.credentials)](const std::string& url) {
      const MayBlock blocking;
      return ask(url);
    };
  }
  if (options.on_event) {
    options.on_event = [tell = std::move(options.on_event)](Event event) {
      event.message = HideSecrets(event.message);
      tell(event);
    };
  }
  return options;
}

// A store must stay where it is when the process changes its folder.
Result<std::string> AbsolutePath(const std::string& path) {
  if (path.starts_with('/')) return path;
  std::array<char, PATH_MAX> folder{};
  if (getcwd(folder.data(), folder.size()) == nullptr) {
    return InvalidArgument("'{}' is relative, but the current folder is gone", path);
  }
  std::string_view rest = path;
  while (rest == "." || rest.starts_with("./")) rest.remove_prefix(rest == "." ? 1 : 2);
  const std::string_view base = folder.data();
  if (rest.empty()) return std::string(base);
  return fmt::format("{}/{}", base == "/" ? "" : base, rest);
}

std::string AsFolder(const std::string& path) {
  return path.empty() || path.ends_with('/') ? path : path + '/';
}

bool IsVariableOfOneClass(std::string_view variable) {
  const std::size_t stem = variable.find("AIMD_");
  if (stem == std::string_view::npos) return false;
  const auto key = FindSetting(variable.substr(stem));
  return key && key->request_class;
}

// As ResolveSettings. A gate has no classes of requests, so a setting for one is refused, and a
// variable for one is ignored.
Result<StoreSettings> ResolveGateSettings(const Settings& given, const Environment& environment) {
  for (const auto& setting : given) {
    TG_ASSIGN(const SettingKey key, FindSetting(setting.first));
    if (!key.request_class) continue;
    return InvalidArgument("setting {}: a gate has no classes of requests; give {} instead",
                           setting.first, key.setting->name);
  }
  Environment::Variables variables = environment.variables();
  std::erase_if(variables,
                [](const auto& variable) { return IsVariableOfOneClass(variable.first); });
  // Like a store in memory, a gate has no connection and no credentials.
  return ResolveSettings(kMemoryScheme, given, Environment(std::move(variables)));
}

}  // namespace

std::shared_ptr<Engine> Engine::Start(std::shared_ptr<Host> host, ClientOptions options) {
  return {new Engine(std::move(host), std::move(options)),
          [](Engine* engine) { engine->host().RunOutside([engine] { delete engine; }); }};
}

Engine::Engine(std::shared_ptr<Host> host, ClientOptions options)
    : host_(std::move(host)),
      options_(std::make_shared<const ClientOptions>(Guarded(std::move(options)))),
      runtime_(host_->loop()),
      network_{host_->transport()} {
  if (!options_->on_event) return;
  runtime_.emit = [this](Event event) {
    // If this callback throws, there is nobody left to tell.
    host_->RunCallback([options = options_, event = std::move(event)] {
      Contain([&] { options->on_event(event); });
    });
  };
}

Engine::~Engine() {
  Latch closed;
  host_->loop().Post([&] { Detach(Close(closed)); });
  host_->Wait(closed, std::nullopt);
  host_.reset();
}

Task<void> Engine::Close(Latch& closed) {
  runtime_.closing.Cancel(Error(Code::kCancelled, "the client was closed"));
  TG_AWAIT_VOID(runtime_.tasks.Join());
  buckets_.clear();
  memory_buckets_.clear();
  gates_.clear();
  closed.Set();
}

void Engine::RunCallback(Callback callback) const {
  host_->RunCallback([options = options_, callback = std::move(callback)] {
    const auto thrown = Contain(callback);
    if (!thrown || !options->on_event) return;
    Contain([&] { options->on_event({.message = Printable("a callback threw: " + *thrown)}); });
  });
}

void Engine::RunOnLoop(const Callback& work) {
  Latch done;
  host_->loop().Post([&] {
    work();
    done.Set();
  });
  host_->Wait(done, std::nullopt);
}

Result<StoreRef> Engine::Open(std::string_view url, const Settings& settings) {
  const ForkDelay delay;
  TG_ASSIGN(const StoreUrl parsed, ParseStoreUrl(url));
  const Environment environment = host_->environment();
  TG_ASSIGN(StoreSettings resolved, ResolveSettings(*parsed.scheme, settings, environment));
  if (resolved.io_threads) host_->UseWorkers(*resolved.io_threads);
  return parsed.scheme->remote() ? OpenRemote(parsed, std::move(resolved), environment)
                                 : OpenLocal(parsed, std::move(resolved));
}

StoreRef Engine::WithBufferLimit(const StoreRef& origin, std::uint64_t bytes) {
  StoreRef store;
  RunOnLoop([&] {
    StoreSettings settings = origin->settings;
    settings.max_buffer_bytes = std::max(bytes, settings.part_size);
    store = std::make_shared<StoreContext>(runtime_, std::move(settings));
    store->origin = origin;
    store->provider = origin->provider;
    store->probes = origin->probes;
    store->identity = origin->identity;
    store->url = origin->url;
    store->root = origin->root;
    store->prefix = origin->prefix;
  });
  return store;
}

StoreRef Engine::MakeContext(const StoreUrl& url, StoreSettings settings) {
  for (const std::string& warning : settings.warnings) runtime_.Warn(warning);
  auto store = std::make_shared<StoreContext>(runtime_, std::move(settings));
  if (url.is_file()) {
    store->root = AsFolder(url.path);
  } else {
    StoreUrl root = url;
    root.path.clear();
    store->root = AsFolder(root.ToString());
    store->prefix = AsFolder(url.path);
  }
  store->url = url.ToString();
  return store;
}

Result<StoreRef> Engine::OpenLocal(const StoreUrl& url, StoreSettings settings) {
  std::shared_ptr<Provider> provider;
  StoreIdentity identity{"memory", "", url.bucket, AsFolder(url.path)};
  if (url.is_file()) {
    TG_ASSIGN(std::string root, AbsolutePath(url.path));
    identity = {.provider = "file", .prefix = AsFolder(root)};
    TG_ASSIGN(provider, OpenFileProvider(host_->loop(), std::move(root)));
  }
  StoreRef store;
  RunOnLoop([&] {
    if (!provider) {
      auto& shared = memory_buckets_[url.bucket];
      if (!shared) shared = MakeMemoryProvider(runtime_.loop);
      provider = shared;
    }
    store = MakeContext(url, std::move(settings));
    store->provider = std::move(provider);
    store->probes = std::make_shared<ProbeCache>(runtime_.loop);
    store->identity = std::move(identity);
  });
  return store;
}

Result<StoreRef> Engine::OpenRemote(const StoreUrl& url, StoreSettings settings,
                                    const Environment& environment) {
  TG_ASSIGN(const RemotePlan plan,
            url.scheme->plan({url, settings, environment, options_->credentials != nullptr}));
  StoreRef store;
  RunOnLoop([&] {
    store = MakeContext(url, std::move(settings));
    store->identity = {std::string(url.scheme->provider), plan.endpoint,
                       plan.bucket_identity.empty() ? plan.bucket : plan.bucket_identity,
                       plan.root + store->prefix};
    const StoreSettings& own = store->settings;
    auto& probes = buckets_[{plan.endpoint, plan.bucket}].probes;
    if (!probes) probes = std::make_shared<ProbeCache>(runtime_.loop);
    store->probes = probes;
    const PaceSettings pace = WithSlowStarts(own.pace, plan.has_published_limits);
    const RequestLoop requests(runtime_, own.retry, PacerFor(plan.endpoint, plan.bucket, pace));
    store->provider =
        plan.make({runtime_, network_, own, HttpClient(network_, own.connection, requests),
                   options_->credentials, store->url});
  });
  return store;
}

std::shared_ptr<Pacer> Engine::PacerFor(const std::string& endpoint, const std::string& bucket,
                                        const PaceSettings& settings) {
  auto& pacers = buckets_[{endpoint, bucket}].pacers;
  for (const auto& [known, pacer] : pacers) {
    if (known == settings) return pacer;
  }
  return pacers
      .emplace_back(settings, std::make_shared<Pacer>(runtime_, settings, endpoint, bucket))
      .second;
}

Result<std::shared_ptr<Committer>> Engine::OpenCommitter(std::string_view url,
                                                         const Settings& settings) {
  TG_ASSIGN(StoreUrl table, ParseStoreUrl(url));
  if (table.is_file()) {
    TG_ASSIGN(table.path, AbsolutePath(table.path));
  }
  table.path = AsFolder(table.path);
  if (('/' + table.path).ends_with("/_delta_log/")) {
    return InvalidArgument("give the table's own folder, without `_delta_log`");
  }
  TG_ASSIGN(StoreRef store, Open(url, settings));
  const Environment environment = host_->environment();
  std::shared_ptr<Committer> committer;
  RunOnLoop([&] {
    const StoreRef own = std::move(store);
    std::erase_if(committers_, [](const auto& known) { return known.second.expired(); });
    auto& shared = committers_[{table.ToString(), settings, environment.variables()}];
    committer = shared.lock();
    if (committer) return;
    const std::string name = HideSecrets(table.ToString());
    auto& metrics = commit_metrics_[name];
    if (!metrics) metrics = std::make_shared<CommitMetrics>(CommitMetrics{.table = name});
    shared = committer = std::make_shared<Committer>(own, metrics);
  });
  return committer;
}

Result<std::shared_ptr<GateContext>> Engine::OpenGate(std::string_view name,
                                                      const Settings& settings) {
  if (name.empty()) return InvalidArgument("a gate needs a name");
  const ForkDelay delay;
  TG_ASSIGN(StoreSettings resolved, ResolveGateSettings(settings, host_->environment()));
  // The time that a user's call takes says nothing of a link.
  resolved.pace.max_concurrency = resolved.pace.max_concurrency.value_or(kFirstConcurrency);
  const std::string own_name(name);
  std::shared_ptr<GateContext> gate;
  RunOnLoop([&] {
    auto& [pace, pacer] = gates_.try_emplace(own_name, resolved.pace, nullptr).first->second;
    if (pace != resolved.pace) return;
    if (!pacer) pacer = std::make_shared<Pacer>(runtime_, pace, /*endpoint=*/"", own_name);
    for (const std::string& warning : resolved.warnings) runtime_.Warn(warning);
    gate = std::make_shared<GateContext>(
        GateContext{own_name, resolved.timeout, RequestLoop(runtime_, resolved.retry, pacer)});
  });
  if (gate) return gate;
  return InvalidArgument(
      "gate {} was opened with other pacing settings; give the same or another name", name);
}

Metrics Engine::CollectMetrics() {
  Metrics metrics;
  RunOnLoop([&] {
    for (const auto& bucket : buckets_) {
      for (const auto& pacer : bucket.second.pacers) pacer.second->AppendMetrics(metrics.limits);
    }
    for (const auto& gate : gates_) gate.second.second->AppendMetrics(metrics.limits);
    for (const auto& table : commit_metrics_) metrics.tables.push_back(*table.second);
  });
  return metrics;
}

}  // namespace tidegate::internal
