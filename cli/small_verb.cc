#include "cli/small_verb.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/url_secrets.h"
#include "cli/reporter.h"

namespace tidegate::cli {

void SmallVerb::Print(const std::string& line, const JsonFields& fields) const {
  if (!arguments.output.json) return console.Print(internal::Printable(line));
  nlohmann::ordered_json object;
  object["op"] = arguments.op;
  for (const auto& field : fields) {
    std::visit([&](const auto& value) { object[field.first] = value; }, field.second);
  }
  console.Print(
      object.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace));
}

void SmallVerb::PrintAction(const char* action, const char* done, const char* planned,
                            const std::string& url, JsonFields more) const {
  const bool dry_run = arguments.transfer.dry_run;
  if (arguments.output.quiet && !dry_run) return;
  const std::string shown = internal::HideSecrets(url);
  more.insert(more.begin(), {{"action", std::string(action)}, {"url", shown}});
  if (dry_run) more.emplace_back("dry_run", true);
  Print(fmt::format("{} {}", dry_run ? planned : done, shown), more);
}

ExitCode RunSmallVerb(const Arguments& arguments, Console& console,
                      internal::Status (*verb)(const SmallVerb&)) {
  Reporter reporter(arguments, console);
  const Client client({.on_event = [&reporter](const Event& event) { reporter.OnEvent(event); }});
  transfer::Locator locator(client);
  ExitCode code = kExitDone;
  for (std::size_t i = 0; i < arguments.operands.size() && !Interrupted(); ++i) {
    transfer::Job job(reporter);
    const auto location =
        locator.Locate(arguments.operands[i], arguments.settings[i], transfer::Use::kManage);
    const internal::Status ended =
        location ? verb({arguments, console, job, *location}) : location.error();
    // A malformed URL is not repeated, since it may hold a password.
    if (!ended) job.Refuse(ended.error(), location ? location->text : "");
    const bool unusable = !location && location.error().code() == Code::kUnsupported;
    if (job.progress().failed > 0) {
      code = std::max(code, job.progress().refused || unusable ? kExitUsage : kExitFailed);
    }
  }
  reporter.OnEnd({}, client.Metrics());
  return code;
}

}  // namespace tidegate::cli
