#include "cli/help_text.h"

#include <fmt/core.h>

#include "config/scheme.h"
#include "sim/dialects.h"
#include "sim/rule_text.h"
#include "sim/scenario/scenario.h"

namespace tidegate::cli {

namespace {

constexpr const char* kPatternHelp =
    R"(A PATTERN is matched against the whole path inside the folder, and * matches /
too. Quote it, so that the shell leaves it alone.
)";

constexpr const char* kRunHelp =
    R"(Starts an S3 endpoint on loopback, and runs COMMAND with the variables that
point S3 clients at it. All of its processes then share one learned rate, one
retry loop and settled commits. The exit status is COMMAND's.

Examples:
  tidegate run -- python job.py
  tidegate run --bucket lake=gs://prod/lake -- python job.py
  tidegate run --stats -- aws s3 sync data s3://bucket/data)";

constexpr const char* kServeHelp =
    R"(Prints the variables that point S3 clients at it, and serves until SIGTERM or
Ctrl-C. Callers sign with TIDEGATE_GATEWAY_KEY_ID and TIDEGATE_GATEWAY_SECRET,
or else with keys that it makes and prints. /healthz and /metrics need no keys.

Examples:
  tidegate serve --port 9100 > gateway.env
  tidegate serve --address 0.0.0.0 --port 9100 --tls-cert tls.pem --tls-key tls.key)";

constexpr const char* kCopyHelp =
    R"(With -r, what is inside SRC goes into DST. Otherwise a DST that ends in / is a
folder. - is stdin or stdout.

Examples:
  tidegate cp report.pdf s3://bucket/2026/
  tidegate cp -r s3://bucket/logs logs --exclude '*' --include '*.gz'
  tidegate cp -r --no-clobber photos gs://bucket/photos
  tidegate cp site.css s3://bucket/ --acl public-read --cache-control max-age=60
  tar c notes | tidegate cp - s3://bucket/notes.tar)";

constexpr const char* kSyncHelp =
    R"(A file is copied unless DST is known to have the same bytes, by a digest or from
the last run.
--delete spares what is excluded, and deletes nothing if anything has failed.
After a failure or Ctrl-C, run it again: it does only what is left.

Examples:
  tidegate sync site s3://bucket/site --exclude '.git/*'
  tidegate sync --delete --dry-run s3://bucket/data data
  tidegate sync --checksum s3://bucket/data gs://backup/data)";

constexpr const char* kMoveHelp =
    R"(Sources are removed once every copy has succeeded, unless they have changed.

Examples:
  tidegate mv s3://bucket/draft.csv s3://bucket/final.csv
  tidegate mv -r outbox s3://bucket/inbox --exclude '*.part')";

constexpr const char* kRemoveHelp =
    R"(A folder ends at a slash: rm -r s3://bucket/d leaves d_old/ alone.

Examples:
  tidegate rm s3://bucket/old.csv s3://bucket/older.csv
  tidegate rm -r --dry-run s3://bucket/logs --exclude '*' --include '*.tmp')";

constexpr const char* kListHelp =
    R"(A scheme alone, such as gs://, lists the buckets. So does no URL, for S3.

Examples:
  tidegate ls
  tidegate ls s3://bucket
  tidegate ls -r --json gs://bucket/logs --exclude '*' --include '*.gz')";

constexpr const char* kPresignHelp =
    R"(It needs S3's keys, an Azure account key, or a Google service account's key.
A link ends early if temporary keys do. A PUT to Azure needs the header
x-ms-blob-type: BlockBlob.

Examples:
  tidegate presign s3://bucket/report.pdf --expires-in 12h
  tidegate presign s3://bucket/a.csv --method PUT | xargs curl -T a.csv)";

constexpr const char* kUploadsHelp =
    R"(Prints each upload's age, URL and id. S3 bills for their parts until they are
aborted. An aborted upload cannot be resumed.
Azure cannot list unfinished uploads, and GCS cannot list those of cp, sync and
mv. Both drop them after a week.

Examples:
  tidegate uploads s3://bucket
  tidegate uploads s3://bucket/logs --abort --older-than 7d)";

std::string CommitHelp() {
  return "TABLE is the URL or path of the folder that holds _delta_log. FILE has Delta\n"
         "actions, one JSON object a line; - is stdin. The version is printed.\n\n"
         "Exit status 3 is a conflict: read the table again. With 4 the outcome is unknown:\n"
         "run the same command again, with the --read-version and --id that it names.\n\n"
         "Example:\n"
         "  tidegate cp part-7.parquet s3://bucket/table/\n"
         "  tidegate commit s3://bucket/table add-part-7.json";
}

std::string SimulateHelp() {
  std::string help = "A SCENARIO is a file, or one of these:\n";
  for (const auto& [name, text] : sim::ShippedScenarios()) {
    const auto scenario = sim::ParseScenario(name, text);
    help += fmt::format("  {:{}}{}\n", name, kHelpColumn - 2, scenario.value().title);
  }
  help += fmt::format("  {:{}}{}\n", "random", kHelpColumn - 2, "A store drawn from the seed");
  help += fmt::format("  {:{}}{}\n", "random-neighbours", kHelpColumn - 2,
                      "The same, beside clients that do not pace");
  help += "\nThe dialects of --serve:\n";
  for (const sim::DialectSpec& dialect : sim::Dialects()) {
    help += fmt::format("  {:{}}{}\n", dialect.name, kHelpColumn - 2, dialect.title);
  }
  return help +
         "\nA file has lines such as these:\n"
         "  duration 60s\n"
         "  limit    rate=300\n"
         "  fault    status=500, probability=0.01\n"
         "  clients  count=8\n"
         "  work     op=put, calls=64\n"
         "\nA RULE is KEY=VALUE,KEY=VALUE. The keys of a limit:\n" +
         sim::LimitHelp() + "\nThe keys of a fault:\n" + sim::FaultHelp();
}

}  // namespace

std::string GeneralHelp() {
  std::string forms = "A URL is a plain path, or one of these:\n";
  for (const internal::Scheme* scheme : internal::Schemes()) forms += scheme->help;
  return forms +
         "In cp, - is stdin or stdout. Flags go before or after the command.\n"
         "tidegate COMMAND --help shows a command's own flags and examples.\n\n"
         "Examples:\n"
         "  tidegate run -- python job.py\n"
         "  tidegate cp -r photos s3://bucket/photos\n"
         "  tidegate sync --delete s3://bucket/photos gs://backup/photos\n"
         "  tar c notes | tidegate cp - s3://bucket/notes.tar\n"
         "  tidegate ls s3://bucket/photos --endpoint-url http://127.0.0.1:9000";
}

std::string HelpOf(Verb verb) {
  switch (verb) {
    case Verb::kRun:
      return kRunHelp;
    case Verb::kServe:
      return kServeHelp;
    case Verb::kCopy:
      return std::string(kPatternHelp) + kCopyHelp;
    case Verb::kSync:
      return std::string(kPatternHelp) + kSyncHelp;
    case Verb::kMove:
      return std::string(kPatternHelp) + kMoveHelp;
    case Verb::kRemove:
      return std::string(kPatternHelp) + kRemoveHelp;
    case Verb::kList:
      return std::string(kPatternHelp) + kListHelp;
    case Verb::kDiskUsage:
      return std::string(kPatternHelp) + "\nExample:\n  tidegate du s3://bucket/logs";
    case Verb::kPresign:
      return kPresignHelp;
    case Verb::kMakeBucket:
      return "Examples:\n  tidegate mb s3://bucket --region eu-west-1\n"
             "  tidegate mb gs://bucket -o project_id=my-project";
    case Verb::kRemoveBucket:
      return "Example:\n  tidegate rb --force --dry-run s3://bucket";
    case Verb::kUploads:
      return kUploadsHelp;
    case Verb::kCat:
      return "Example:\n  tidegate cat s3://bucket/notes.tar | tar x";
    case Verb::kStat:
      return "Example:\n  tidegate stat --json s3://bucket/report.pdf";
    case Verb::kCheck:
      return "Example:\n  tidegate check s3://bucket/tables --profile work";
    case Verb::kCommit:
      return CommitHelp();
    case Verb::kSimulate:
      return SimulateHelp();
    default:
      return "";
  }
}

}  // namespace tidegate::cli
