#include "cli/store_verbs.h"

#include <algorithm>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "cli/process.h"
#include "transfer/check.h"
#include "transfer/verbs.h"

namespace tidegate::cli {
namespace {

using transfer::Location;
using transfer::Use;

// The flag of `write` that `destination` cannot honour. Empty if there is none.
std::string UnusableFlag(const WriterOptions& write, const Location& destination) {
  // The command gives a local file no metadata, although the library can.
  const StoreTraits traits =
      destination.root && !destination.is_local() ? destination.root->traits : StoreTraits();
  if (!write.content_type.empty() && !traits.takes_metadata) return "--content-type";
  if (!write.metadata.empty() && !traits.takes_metadata) return "--metadata";
  if (!write.storage_class.empty() && !traits.takes_storage_class) return "--storage-class";
  if (!write.acl.empty() && !traits.takes_acl) return "--acl";
  for (const auto& header : write.content_headers) {
    if (std::ranges::count(traits.content_headers, header.first) == 0) return "--" + header.first;
  }
  return "";
}

// Refuses once, before anything is sent, what would fail for every file.
internal::Status CheckWriteFlags(transfer::Job& job, const WriterOptions& write,
                                 const Location& destination) {
  if (const std::string flag = UnusableFlag(write, destination); !flag.empty()) {
    return internal::InvalidArgument("{} cannot keep what {} gives", destination.text, flag);
  }
  const std::string key = destination.names_folder() ? destination.key + "*" : destination.key;
  TG_ASSIGN(Writer unused, destination.root->store.OpenWriter(key, write));
  return job.Wait(unused.Abort());
}

void Run(transfer::Job& job, const Arguments& arguments, std::vector<Location> locations) {
  if (arguments.verb == Verb::kRemove)
    return transfer::RemoveEach(job, locations, arguments.transfer);
  const Location last = std::move(locations.back());
  locations.pop_back();
  transfer::Options options = arguments.transfer;
  if (options.write) {
    const internal::Status usable = CheckWriteFlags(job, *options.write, last);
    if (!usable) return job.Refuse(usable.error(), last.text);
  }
  if (arguments.verb == Verb::kSync) options.index_folder = CacheFolder("sync");
  if (arguments.verb == Verb::kList)
    return transfer::List(job, last, options.recursive, options.filter);
  if (arguments.verb == Verb::kStat) return transfer::Stat(job, last);
  if (arguments.verb == Verb::kSync) return transfer::Sync(job, locations.front(), last, options);
  if (arguments.verb == Verb::kMove) return transfer::Move(job, locations.front(), last, options);
  transfer::Copy(job, locations, last, options);
}

void RunCheck(transfer::Job& job, const Location& location, const Client& client,
              const Settings& settings, Reporter& reporter) {
  const Result<Store> folder = transfer::OpenForCheck(client, location, settings);
  if (!folder) return job.Refuse(folder.error(), location.text);
  std::random_device entropy;
  const std::uint64_t id = std::uniform_int_distribution<std::uint64_t>()(entropy);
  const transfer::Findings findings = transfer::Check(job, location, *folder, id);
  if (!Interrupted()) reporter.OnFindings(findings);
}

}  // namespace

Result<std::vector<Location>> LocateAll(const Arguments& arguments, const Client& client,
                                        Reporter& reporter) {
  transfer::Locator locator(client);
  std::vector<std::string> sources = arguments.operands;
  std::vector<Location> locations;
  if (arguments.verb != Verb::kCopy && arguments.verb != Verb::kCat) {
    for (std::size_t i = 0; i < sources.size(); ++i) {
      TG_ASSIGN(Location one, locator.Locate(sources[i], arguments.settings[i], Use::kManage));
      locations.push_back(std::move(one));
    }
    return locations;
  }
  if (arguments.verb == Verb::kCat) sources.emplace_back("-");
  if (transfer::NamesStdout(sources.back()) && !arguments.transfer.dry_run)
    reporter.LeaveStdoutToData();
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Settings& settings = arguments.settings.at(std::min(i, arguments.settings.size() - 1));
    const Use use = i + 1 == sources.size() ? Use::kWrite : Use::kRead;
    TG_ASSIGN(Location location, locator.Locate(sources[i], settings, use));
    locations.push_back(std::move(location));
  }
  return locations;
}

void RunVerb(transfer::Job& job, const Arguments& arguments, std::vector<Location> locations,
             const Client& client, Reporter& reporter) {
  if (arguments.verb != Verb::kCheck) return Run(job, arguments, std::move(locations));
  RunCheck(job, locations.front(), client, arguments.settings.front(), reporter);
}

}  // namespace tidegate::cli
