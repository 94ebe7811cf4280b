#include "tests/conformance/conformance.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <optional>
#include <random>
#include <stdexcept>

#include "api/hosted_client.h"
#include "base/text.h"
#include "sim/model.h"
#include "sim/model_server.h"
#include "sim/model_transport.h"
#include "sim/virtual_host.h"
#include "tests/scratch_folder.h"

namespace tidegate::test {
namespace {

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Backend Local(Medium medium, const char* name, Abilities can = {}) {
  return {medium, {.name = name, .part_size = 65536, .can = can}};
}

std::vector<Backend> EveryModel() {
  std::vector<Backend> backends;
  for (const Profile& profile : Profiles()) backends.push_back({Medium::kModel, profile});
  return backends;
}

std::vector<Backend> ServerIfNamed() {
  const std::string name = Variable("CONFORMANCE_PROFILE");
  if (name.empty()) return {};
  Profile profile = ProfileNamed(name);
  profile.url = Variable("CONFORMANCE_URL");
  profile.keys.clear();
  profile.settings.clear();
  const std::string settings = Variable("CONFORMANCE_SETTINGS");
  for (const std::string_view line : internal::Split(settings, '\n')) {
    const std::size_t equals = line.find('=');
    if (!line.empty()) profile.settings.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  // Without one, the suite would go to the provider's cloud.
  if (!profile.settings.contains("endpoint") && name != "goosefs") {
    throw std::invalid_argument("CONFORMANCE_SETTINGS must name the endpoint");
  }
  return {{Medium::kServer, profile}};
}

}  // namespace

struct Conformance::World {
  explicit World(const Backend& backend)
      : medium(backend.medium),
        model(backend.profile.model),
        url(backend.profile.url),
        settings(backend.profile.settings) {
    settings.insert(backend.profile.keys.begin(), backend.profile.keys.end());
    if (medium == Medium::kMemory) {
      url = "memory://conformance";
    } else if (medium == Medium::kFile) {
      url = "file://" + folder / "root";
    } else if (medium == Medium::kServer) {
      std::random_device random;
      url += fmt::format("/conformance-{:x}{:x}", random(), random());
      settings["proxy_url"] = "";
    } else if (medium == Medium::kModelOverHttp) {
      server = sim::ModelServer::Start(model).value();
      const bool by_url = url.starts_with("goosefs:");
      if (by_url) url = fmt::format("goosefs://127.0.0.1:{}/bucket", server->port());
      if (!by_url) settings["endpoint"] = server->endpoint();
      settings["proxy_url"] = "";
    }
  }

  Client NewClient() {
    if (medium == Medium::kModel) {
      return internal::MakeClient(std::make_shared<sim::VirtualHost>(loop, transport));
    }
    if (medium != Medium::kMemory) return {};
    if (!memory_client) memory_client.emplace();
    return *memory_client;
  }

  Medium medium;
  ScratchFolder folder;
  sim::Model model;
  sim::VirtualLoop loop;
  sim::ModelTransport transport{loop, model};
  std::unique_ptr<sim::ModelServer> server;
  std::string url;
  Settings settings;
  std::optional<Client> memory_client;
  std::optional<Store> store;
};

Conformance::Conformance() : world_(std::make_unique<World>(GetParam())) { world_->store = Open(); }

Conformance::~Conformance() = default;

void Conformance::TearDown() {
  if (GetParam().medium == Medium::kServer) {
    EXPECT_TRUE(Succeeds(store().DeleteMany(ListAll())));
  }
  // Closing the client waits for its clean-ups, so no trace of an upload may be left after it.
  world_->store.reset();
  if (world_->server) world_->server->Stop();
  EXPECT_EQ(world_->model.bucket(profile().bucket()).uploads.size(), 0U);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(world_->folder.path())) {
    EXPECT_NE(entry.path().extension(), ".tmp") << entry.path();
  }
}

const Store& Conformance::store() const { return *world_->store; }

Store Conformance::Open(std::string_view path, const Settings& settings) const {
  Settings all = settings;
  all.insert(world_->settings.begin(), world_->settings.end());
  all.emplace("part_size", std::to_string(part_size()));
  return world_->NewClient().Open(world_->url + std::string(path), all).value();
}

bool Conformance::Refuses(Feature condition) const {
  const bool absent = condition == Feature::kPutIfAbsent;
  if (absent ? can().put_if_absent : can().put_if_unchanged) return false;
  const std::string revision = Put("kept", "old");
  const Condition holds = absent ? Condition::Absent() : Condition::Unchanged(revision);
  const std::string key = absent ? "new" : "kept";
  for (const std::size_t size : SmallAndLarge()) {
    EXPECT_TRUE(Fails(store().Put(key, Pattern(size), {holds}), Code::kUnsupported));
  }
  EXPECT_TRUE(Fails(Stream(key, "data", {holds}), Code::kUnsupported));
  Put("source");
  EXPECT_TRUE(Fails(store().Copy("source", key, {holds}), Code::kUnsupported));
  EXPECT_EQ(ListAll(), (Keys{"kept", "source"}));
  EXPECT_EQ(Read("kept"), "old");
  EXPECT_TRUE(Succeeds(store().DeleteMany({"kept", "source"})));
  return true;
}

bool Conformance::ListedBefore(std::string left, std::string right) {
  if (can().lists_slash_first) {
    std::replace(left.begin(), left.end(), '/', '\0');
    std::replace(right.begin(), right.end(), '/', '\0');
  }
  return left < right;
}

Keys Conformance::InListOrder(Keys keys) {
  std::sort(keys.begin(), keys.end(), ListedBefore);
  return keys;
}

std::string Conformance::Put(std::string key, Bytes data) const {
  return store().Put(std::move(key), std::move(data)).Wait().value().revision;
}

std::string Conformance::Read(std::string key) const {
  return std::string(store().Get(std::move(key)).Wait().value().bytes.view());
}

Keys Conformance::ListAll(ListOptions options) const {
  Keys all;
  do {
    const ListPage page = store().List(options).Wait().value();
    EXPECT_LE(page.objects.size() + page.prefixes.size(), options.page_size);
    Keys keys;
    for (const ObjectInfo& object : page.objects) keys.push_back(object.key);
    std::merge(keys.begin(), keys.end(), page.prefixes.begin(), page.prefixes.end(),
               std::back_inserter(all), ListedBefore);
    options.page = page.next_page;
  } while (!options.page.empty());
  return all;
}

Result<PutResult> Conformance::Stream(std::string key, const Bytes& data,
                                      WriterOptions options) const {
  TG_ASSIGN(Writer writer, store().OpenWriter(std::move(key), std::move(options)));
  const std::size_t piece = data.size() / 7 + 3;
  for (std::size_t at = 0; at < data.size(); at += piece) {
    TG_CHECK(writer.Write(data.Slice(at, piece)).Wait());
  }
  return writer.Finish().Wait();
}

// Blocks of noise, each marked with its place, since noise alone is slow to make unoptimised.
Bytes Pattern(std::size_t size, unsigned seed) {
  std::mt19937 random(seed);
  std::string block(std::min<std::size_t>(size, 4099), '\0');
  for (char& c : block) c = static_cast<char>(random());
  std::string data;
  data.reserve(size + block.size() + 32);
  while (data.size() < size) data.append(block).append(std::to_string(data.size()));
  data.resize(size);
  return data;
}

::testing::AssertionResult Judge(const Error* error, const Code* expected) {
  if (error == nullptr) return ::testing::AssertionResult(expected == nullptr) << "it succeeded";
  return ::testing::AssertionResult(expected != nullptr && *expected == error->code())
         << CodeName(error->code()) << ": " << error->message();
}

using ::testing::PrintToStringParamName;
using ::testing::Values;
using ::testing::ValuesIn;

INSTANTIATE_TEST_SUITE_P(Memory, Conformance, Values(Local(Medium::kMemory, "memory")),
                         PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(File, Conformance,
                         Values(Local(Medium::kFile, "file", {.keys_are_paths = true})),
                         PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Model, Conformance, ValuesIn(EveryModel()), PrintToStringParamName());
// The HTTP front is the same for all dialects but GooseFS.
INSTANTIATE_TEST_SUITE_P(ModelOverHttp, Conformance,
                         Values(Backend{Medium::kModelOverHttp, ProfileNamed("s3")},
                                Backend{Medium::kModelOverHttp, ProfileNamed("goosefs")}),
                         PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Server, Conformance, ValuesIn(ServerIfNamed()), PrintToStringParamName());

}  // namespace tidegate::test
