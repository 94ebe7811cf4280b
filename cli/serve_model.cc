#include <chrono>
#include <string>
#include <thread>
#include <utility>

#include "cli/commands.h"
#include "cli/format.h"
#include "cli/json_line.h"
#include "sim/dialects.h"
#include "sim/gcs/dialect.h"
#include "sim/goosefs/cluster.h"
#include "sim/model_server.h"
#include "sim/rule_text.h"

namespace tidegate::cli {
namespace {

constexpr std::chrono::milliseconds kInterruptPoll(50);

internal::Status AddRules(const Arguments& arguments, sim::Model& model) {
  if (arguments.one_write_per_second) model.AddLimit(sim::gcs::OneWriteASecond());
  for (const std::string& text : arguments.limits) {
    auto limit = sim::ParseLimit(text);
    if (!limit) return internal::WithContext("--limit", limit.error());
    model.AddLimit(*std::move(limit));
  }
  for (const std::string& text : arguments.faults) {
    auto fault = sim::ParseFault(text);
    if (!fault) return internal::WithContext("--fault", fault.error());
    model.AddFault(*std::move(fault));
  }
  return {};
}

std::string Hint(const std::string& endpoint, const sim::DialectSpec& dialect) {
  return fmt::format(
      "Serving a model of {} from memory until Ctrl-C. It takes any credentials, or none. Try:\n"
      "  tidegate --endpoint-url {} {} cp -r FOLDER {}",
      dialect.title, endpoint, dialect.flags, dialect.url);
}

// As a list for the setting `master_addr`, with the leader first.
std::string MastersOf(const sim::goosefs::Cluster& cluster) {
  std::string masters;
  for (const sim::goosefs::Node node : cluster.nodes()) {
    if (!node.master) continue;
    const sim::goosefs::Address address = cluster.AddressOf(node);
    masters += fmt::format("{}{}:{}", masters.empty() ? "" : ",", address.host, address.port);
  }
  return masters;
}

std::string GooseFsHint(const std::string& url, sim::ModelServer& server) {
  std::string masters;
  server.WithModel([&masters](sim::Model& model) { masters = MastersOf(model.goosefs()); });
  return fmt::format(
      "Serving a model of GooseFS from memory until Ctrl-C. It takes any user.\n"
      "Masters, the leader first: {}\n"
      "Try:\n"
      "  tidegate cp -r FOLDER {}",
      masters, url);
}

std::string Summary(const sim::Counts& counts) {
  const auto text = [](std::int64_t count) {
    return FormatCount(static_cast<std::uint64_t>(count));
  };
  return fmt::format("requests: {}, throttled: {}, faulted: {}", text(counts.requests),
                     text(counts.throttled), text(counts.faulted));
}

}  // namespace

ExitCode ServeModel(const Arguments& arguments, Console& console) {
  const auto fail = [&](const Error& error, ExitCode code) {
    if (arguments.output.json) console.Print(JsonLine(arguments.op, {.error = error}));
    console.Say(error.message());
    return code;
  };
  const sim::DialectSpec& dialect = *sim::FindDialect(arguments.dialect).value();
  sim::Model model(sim::OptionsOfDialect(dialect.name));
  if (const auto added = AddRules(arguments, model); !added) return fail(added.error(), kExitUsage);
  const bool goosefs = model.is_goosefs();
  const auto server = sim::ModelServer::Start(model, {.port = arguments.port});
  if (!server) return fail(server.error(), kExitFailed);

  const std::string endpoint =
      goosefs ? fmt::format("goosefs://127.0.0.1:{}/bucket/", (*server)->port())
              : (*server)->endpoint();
  console.Print(arguments.output.json ? JsonLine(arguments.op, {.url = endpoint}) : endpoint);
  console.Flush();
  if (!arguments.output.quiet) {
    console.Log(goosefs ? GooseFsHint(endpoint, **server) : Hint(endpoint, dialect));
  }
  while (!Interrupted()) std::this_thread::sleep_for(kInterruptPoll);
  (*server)->Stop();
  if (arguments.output.stats) console.Log(Summary(model.counts()));
  return kExitDone;
}

}  // namespace tidegate::cli
