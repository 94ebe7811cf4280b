#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <limits>
#include <memory>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "cli/bucket_verbs.h"
#include "cli/gateway_flags.h"
#include "cli/help_text.h"
#include "cli/settings_builder.h"
#include "cli/verb_flags.h"
#include "cli/verb_table.h"
#include "config/settings_table.h"
#include "sim/dialects.h"

namespace tidegate::cli {
namespace {

using internal::Status;
using Words = std::vector<std::string>;

template <class... Args>
Error Usage(fmt::format_string<Args...> format, Args&&... args) {
  return internal::MakeError(Code::kInvalidArgument, format, std::forward<Args>(args)...);
}

// Refuses the words that would make CLI11 drop an operand: it takes the word after `--flag=` for
// the value, and `++` for the end of a verb.
Status CheckWord(std::string_view word) {
  if (word == "++") return Usage("write ./++ for a path of that name");
  if (word.starts_with("--") && word.find('=') == word.size() - 1) {
    return NeedsValue(word.substr(0, word.size() - 1));
  }
  return {};
}

// Operands are not declared to CLI11, which would take a name such as [a,b] for a list. So the
// usage lines come from kVerbs.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() { column_width(kHelpColumn); }

  std::string make_usage(const CLI::App* app, std::string /*name*/) const override {
    const VerbSpec* spec = FindVerb(app->get_name());
    if (spec != nullptr) {
      if (spec->verb == Verb::kRun) return "Usage: tidegate run [FLAGS] -- COMMAND...\n";
      std::string usage = fmt::format("Usage: tidegate {} [FLAGS]\n", spec->usage);
      if (spec->verb != Verb::kSimulate) return usage;
      return fmt::format("{}       tidegate {} [FLAGS]\n", usage, kServeModelSpec.usage);
    }
    std::string text = "Usage: tidegate COMMAND [FLAGS]\n\nCommands:\n";
    const auto add = [&text](const VerbSpec& verb) {
      text += fmt::format("  {:{}}{}\n", verb.usage, kHelpColumn - 2, verb.summary);
    };
    for (const VerbSpec& verb : kVerbs) {
      add(verb);
      if (verb.verb == Verb::kSimulate) add(kServeModelSpec);
    }
    return text;
  }
  std::string make_subcommands(const CLI::App* /*app*/,
                               CLI::AppFormatMode /*mode*/) const override {
    return "";
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_option_text().empty() ? "" : " " + option->get_option_text();
  }
};

class Parser {
 public:
  explicit Parser(Arguments& arguments) : out_(arguments) {
    app_.formatter(std::make_shared<HelpFormatter>());
    app_.allow_extras()->require_subcommand(0, 1);
    app_.option_defaults()->group("Flags");
    app_.set_help_flag("-h,--help", "Show this help");
    for (const VerbSpec& spec : kVerbs) AddVerb(spec);
    AddGlobalFlags(app_);
    // They may stand before the verb too, but only a verb's help shows them.
    app_.option_defaults()->group("");
    AddDryRun(app_);
    AddFilters(app_);
    AddCopyingFlags(app_);
    app_.option_defaults()->group("Flags");
    app_.add_flag("--version", version_, "Show the version");
    app_.footer(GeneralHelp);
  }

  Status Parse(const Words& words) {
    const auto flags_end = EndOfFlags(words);
    for (auto word = words.begin(); word != flags_end; ++word) {
      TG_CHECK(CheckWord(*word));
    }
    try {
      app_.parse(Words(std::make_reverse_iterator(flags_end), words.rend()));
    } catch (const CLI::CallForHelp&) {
      return Print(app_.help());
    } catch (const CLI::ArgumentMismatch& error) {
      const std::string_view text = error.what();
      return NeedsValue(text.substr(0, text.find(':')));
    } catch (const CLI::ParseError& error) {
      return Usage("{}; see tidegate --help", error.what());
    }
    if (version_) return Print(fmt::format("tidegate {}\n", Version()));
    if (words.empty()) return Print(app_.help());
    if (!app_.get_subcommands().empty()) out_.op = app_.get_subcommands().front()->get_name();
    // First, because the stray half of `-o KEY VALUE` must not be repeated by a later error.
    TG_CHECK(TakeSettings());
    TG_CHECK(TakeVerb());
    const bool dashes = flags_end != words.end() && *flags_end == "--";
    out_.operands.insert(out_.operands.end(), flags_end + (dashes ? 1 : 0), words.end());
    const bool lists_buckets = out_.op == "ls" && TakeServiceUrl(out_.operands);
    for (const std::string& operand : out_.operands) {
      const bool last = &operand == &out_.operands.back();
      out_.settings.push_back((last ? target_settings_ : source_settings_).BuildFor(operand));
    }
    TG_CHECK(CheckVerb(serve_ ? kServeModelSpec : *FindVerb(out_.op)));
    if (!lists_buckets) return {};
    out_.verb = Verb::kListBuckets;
    if (out_.transfer.recursive) return Usage("ls -r needs a bucket or a folder");
    return {};
  }

 private:
  // At `--`, or at the command of `run`, whose flags are its own.
  Words::const_iterator EndOfFlags(const Words& words) const {
    const auto dashes = std::find(words.begin(), words.end(), "--");
    const CLI::App* app = &app_;
    for (auto word = words.begin(); word != dashes; ++word) {
      if (word->starts_with('-')) {
        const CLI::Option* flag = app->get_option_no_throw(*word);
        if (flag != nullptr && flag->get_items_expected_min() > 0 && ++word == dashes) break;
      } else if (app != &app_) {
        return word;
      } else if (*word == "run") {
        app = app_.get_subcommand("run");
      } else {
        break;
      }
    }
    return dashes;
  }

  static void AddValue(CLI::App& app, const char* flag, const char* value, const char* help,
                       const std::function<void(std::string)>& take) {
    app.add_option(flag)
        ->description(help)
        ->option_text(value)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->each([flag, take](const std::string& text) {
          // An unset shell variable must not make the next flag a value.
          if (text.starts_with("--")) throw CLI::ArgumentMismatch(flag);
          take(text);
        });
  }

  static void AddList(CLI::App& app, const char* flag, const char* value, const char* help,
                      Words& list, const std::string& prefix = "") {
    AddValue(app, flag, value, help,
             [&list, prefix](const std::string& text) { list.push_back(prefix + text); });
  }

  void AddGlobalFlags(CLI::App& app) {
    AddList(app, "--endpoint-url", "URL", "A server in place of the provider's own", shared_,
            "endpoint=");
    AddList(app, "--profile", "NAME", "A profile in the AWS files", shared_, "profile=");
    AddList(app, "--region", "NAME", "The bucket's region, on S3, OSS, COS or TOS", shared_,
            "region=");
    app.add_flag_callback(
        "--no-sign-request", [this] { shared_.emplace_back("skip_signature=true"); },
        "Use no credentials");
    AddList(app, "-o", "KEY=VALUE", "Any setting; may be repeated", shared_);
    AddList(app, "--concurrency", "N", "The most requests in flight", shared_, "max_concurrency=");
    app.add_flag("--json", out_.output.json, "Print one JSON object a line");
    app.add_flag("--stats", out_.output.stats, "Sum up requests and throttles at the end");
    app.add_flag("--quiet", out_.output.quiet, "No progress, warnings or line for each file");
    app.add_flag("--verbose", out_.output.verbose, "Show every retry and change of pace");
  }

  void AddDryRun(CLI::App& app) {
    app.add_flag("--dry-run", out_.transfer.dry_run, "Show what would be done; change nothing");
  }

  void AddFilters(CLI::App& app) {
    const auto add_rule = [&](const char* flag, const char* help, transfer::Filter::Kind kind) {
      AddValue(app, flag, "PATTERN", help,
               [this, kind](const std::string& text) { rules_.emplace_back(kind, text); });
      // As it is read, since the order of the two flags matters.
      app.get_option(flag)->trigger_on_parse();
    };
    add_rule("--exclude", "Leave out the names that match", transfer::Filter::Kind::kExclude);
    add_rule("--include", "Take them again; the last match decides",
             transfer::Filter::Kind::kInclude);
  }

  void AddCopyingFlags(CLI::App& app) {
    app.add_flag("--no-clobber", out_.transfer.no_clobber, "Never overwrite what is there");
    AddList(app, "--src-option", "KEY=VALUE", "A setting for the sources alone", source_);
    AddList(app, "--dst-option", "KEY=VALUE", "A setting for the destination alone", target_);
  }

  void AddJobFlags(CLI::App& app, Verb verb) {
    AddList(app, "--deadline", "TIME", "Stop and fail after this long, such as 2h", deadlines_);
    AddList(app, "--progress-every", "TIME", "With no terminal, how often to log progress (30s)",
            intervals_);
    if (verb == Verb::kRemove) return;
    AddList(app, "--report", "FILE", "Plot the job, in a .html page or a .svg image", reports_);
    if (verb == Verb::kRun) return;
    app.add_flag_callback(
        "--no-resume", [this] { out_.resume = false; },
        "Start large files afresh; keep nothing on failure");
  }

  void AddVerb(const VerbSpec& spec) {
    CLI::App& app = *app_.add_subcommand(spec.name, spec.summary);
    app.get_help_ptr()->group("Flags");
    const bool chooses = Copies(spec.verb) || spec.verb == Verb::kRemove;
    if (spec.verb == Verb::kSync) {
      app.add_flag("--delete", out_.transfer.delete_extra, "Then delete what SRC does not have");
      const auto add_comparison = [&](const char* flag, transfer::Comparison comparison,
                                      const char* help) {
        app.add_flag_callback(
            flag,
            [this, flag, comparison] {
              comparisons_.emplace_back(flag);
              out_.transfer.comparison = comparison;
            },
            help);
      };
      add_comparison("--checksum", transfer::Comparison::kContents,
                     "Compare all contents afresh; may download");
      add_comparison("--update", transfer::Comparison::kTimes,
                     "Of one size, copy only what is newer");
      add_comparison("--size-only", transfer::Comparison::kSizes,
                     "Take files of one size for equal");
    } else if (chooses || spec.verb == Verb::kList) {
      app.add_flag("-r,--recursive", out_.transfer.recursive,
                   "Everything inside a folder, at any depth");
    }
    if (spec.verb == Verb::kDiskUsage) {
      app.add_flag("-H,--human-readable", out_.human_sizes, "Leave out the exact number of bytes");
    }
    if (spec.verb == Verb::kRemoveBucket)
      app.add_flag("--force", out_.force, "First remove all that is in it");
    if (spec.verb == Verb::kUploads)
      app.add_flag("--abort", out_.abort, "Abort them; needs --older-than");
    if (chooses || spec.verb == Verb::kRemoveBucket || spec.verb == Verb::kUploads) AddDryRun(app);
    if (chooses || spec.verb == Verb::kList || spec.verb == Verb::kDiskUsage) AddFilters(app);
    if (Copies(spec.verb)) AddCopyingFlags(app);
    for (const ValueFlag& flag : verb_flags_.Of(spec.verb)) {
      AddList(app, flag.name, flag.value, flag.help, *flag.given);
    }
    if (chooses || spec.verb == Verb::kRun) AddJobFlags(app, spec.verb);
    app.footer([verb = spec.verb] { return HelpOf(verb); });
    if (spec.verb == Verb::kSimulate) {
      AddList(app, "--seed", "N", "One seed gives one trace (1); N-M runs each", seeds_);
      app.add_flag("--show", out_.show, "Print the scenario's text, and run nothing");
      AddList(app, "--report", "FILE", "Plot the runs, in a .html page or a .svg image", reports_);
      app.add_flag("--serve", serve_, "Serve the model store until interrupted");
      AddList(app, "--dialect", "NAME", "With --serve, whose protocol; s3 by default", dialects_);
      AddList(app, "--port", "N", "With --serve; by default, a free one", ports_);
      AddList(app, "--limit", "RULE", "With --serve, a rate limit; may be repeated", out_.limits);
      app.add_flag("--one-write-per-second", out_.one_write_per_second,
                   "With --dialect gcs, its limit for one name");
      AddList(app, "--fault", "RULE", "With --serve, a fault; may be repeated", out_.faults);
    }
    for (const ValueFlag& flag : gateway_flags_.Of(spec.verb, ports_)) {
      AddList(app, flag.name, flag.value, flag.help, *flag.given);
    }
    if (spec.verb == Verb::kServe) app.add_flag("--supervised", out_.supervised)->group("");
    const bool uses_a_store = spec.verb != Verb::kDemo && spec.verb != Verb::kSimulate;
    if (!uses_a_store) app.option_defaults()->group("");
    AddGlobalFlags(app);
    if (spec.verb == Verb::kSimulate) {
      app.get_option("-o")->group("Flags")->description("A setting; pacing=MODE runs one mode");
      app.get_option("--json")->group("Flags");
    }
  }

  Status Print(std::string text) {
    out_.text = std::move(text);
    return {};
  }

  Status TakeSettings() {
    TG_CHECK(source_settings_.Add("-o", shared_));
    target_settings_ = source_settings_;
    TG_CHECK(source_settings_.Add("--src-option", source_));
    return target_settings_.Add("--dst-option", target_);
  }

  Status TakeVerb() {
    for (const std::string& word : app_.remaining(/*recurse=*/true)) {
      if (word.size() < 2 || !word.starts_with('-')) {
        if (!app_.remaining().empty()) return UnknownVerb(word);
        out_.operands.push_back(word);
        continue;
      }
      const std::string flag = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
      if (out_.op.empty() || !app_.remaining().empty()) {
        return Usage("unknown flag {} before the command; see tidegate --help", flag);
      }
      return NoSuchFlag(flag);
    }
    if (out_.op.empty()) return Usage("no command given; see tidegate --help");
    return {};
  }

  static Error UnknownVerb(std::string_view word) {
    std::string names;
    for (const VerbSpec& spec : kVerbs)
      names += (names.empty() ? "" : ", ") + std::string(spec.name);
    // What does not look like a verb may be a stray secret, or a URL that holds one.
    const bool plain = word.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") == word.npos;
    return Usage("unknown command{}; the commands are {}", plain ? fmt::format(" '{}'", word) : "",
                 names);
  }

  Status CheckVerb(const VerbSpec& spec) {
    const std::size_t count = out_.operands.size();
    TG_CHECK(TakeTransferFlags(spec));
    TG_CHECK(verb_flags_.Take(out_));
    TG_CHECK(TakePort());
    TG_CHECK(TakeJobFlags());
    TG_CHECK(spec.verb == Verb::kRun || spec.verb == Verb::kServe
                 ? gateway_flags_.Take(source_settings_, out_)
                 : TakeSimulateFlags(spec));
    if (count < spec.min_operands || count > spec.max_operands) {
      return Usage("too {} arguments; write tidegate {}",
                   count < spec.min_operands ? "few" : "many", spec.usage);
    }
    if (spec.max_operands == 0 && spec.verb != Verb::kServe && !shared_.empty()) {
      return Usage("{} has a store of its own, and takes no settings", spec.name);
    }
    if (spec.verb == Verb::kDemo && out_.output.json) return Usage("demo has no JSON form");
    out_.verb = spec.verb;
    return {};
  }

  Status TakeTransferFlags(const VerbSpec& spec) {
    for (const CLI::Option* early : app_.get_options()) {
      if (early->count() == 0 || !early->get_group().empty()) continue;
      const std::string flag = "--" + early->get_single_name();
      if (app_.get_subcommands().front()->get_option_no_throw(flag) == nullptr)
        return NoSuchFlag(flag);
    }
    transfer::Options& options = out_.transfer;
    for (const auto& [kind, pattern] : rules_) TG_CHECK(options.filter.Add(kind, pattern));
    // A copy that takes too much is let through, as the AWS CLI's is.
    const bool only_copies = Copies(spec.verb) && spec.verb != Verb::kMove && !options.delete_extra;
    if (!only_copies && options.filter.starts_with_include()) {
      return Usage("--include as the first rule leaves nothing out; write --exclude '*' before it");
    }
    if (comparisons_.size() > 1) {
      return Usage("{} and {} do not go together; choose one", comparisons_[0], comparisons_[1]);
    }
    if (!comparisons_.empty() && options.no_clobber) {
      return Usage("{} and --no-clobber do not go together: nothing would be compared",
                   comparisons_[0]);
    }
    return {};
  }

  Error NoSuchFlag(std::string_view flag) const {
    return Usage("{0} has no flag {1}; see tidegate {0} --help", out_.op, flag);
  }

  Status TakeSimulateFlags(const VerbSpec& spec) {
    if (serve_ && !(seeds_.empty() && reports_.empty() && !out_.show)) {
      return Usage("--seed, --show and --report are for a scenario, and do not go with --serve");
    }
    if (!serve_ &&
        !(dialects_.empty() && ports_.empty() && out_.limits.empty() && out_.faults.empty())) {
      return Usage(
          "--dialect, --port, --limit and --fault need --serve; a scenario has its rules in its "
          "file");
    }
    if (spec.verb == Verb::kSimulate && out_.operands.empty()) {
      return Usage(
          "name a scenario, such as one-client, or add --serve; see tidegate simulate --help");
    }
    for (const std::string& text : seeds_) {
      const std::size_t dash = text.find('-');
      const auto first = internal::ParseUnsigned(text.substr(0, dash));
      const auto last = dash == text.npos ? first : internal::ParseUnsigned(text.substr(dash + 1));
      if (!first || !last || *last < *first) {
        return Usage("--seed takes a whole number or a range, such as 2 or 1-5");
      }
      out_.first_seed = *first;
      out_.last_seed = *last;
    }
    if (out_.first_seed != out_.last_seed && (out_.show || !reports_.empty())) {
      return Usage("--show and --report take one seed, not a range");
    }
    if (out_.show && (out_.output.json || !reports_.empty() || !shared_.empty())) {
      return Usage("--show runs nothing, so it does not go with --json, --report or -o");
    }
    for (const std::string& name : dialects_) {
      TG_ASSIGN(const sim::DialectSpec* dialect, sim::FindDialect(name));
      out_.dialect = dialect->name;
    }
    if (out_.one_write_per_second && out_.dialect != "gcs") {
      return Usage("--one-write-per-second needs --serve --dialect gcs");
    }
    return {};
  }

  Status TakeJobFlags() {
    const auto take = [](const char* flag, const Words& given, auto& into) -> Status {
      for (const std::string& text : given) {
        const internal::ParsedValue seconds = internal::ParseSeconds(internal::Trim(text));
        if (!seconds) return internal::WithContext(flag, seconds.error());
        into = internal::FromSeconds(*seconds->number);
      }
      return {};
    };
    TG_CHECK(take("--deadline", deadlines_, out_.deadline));
    TG_CHECK(take("--progress-every", intervals_, out_.progress_interval));
    for (const std::string& path : reports_) {
      const std::size_t dot = path.rfind('.');
      if (dot == std::string::npos || !internal::IsAmong(path.substr(dot), ".html .htm .svg")) {
        return Usage("--report takes a file that ends in .html or .svg");
      }
      out_.report = path;
    }
    return {};
  }

  Status TakePort() {
    for (const std::string& text : ports_) {
      const auto port = internal::ParseUnsigned(text);
      if (!port || *port > std::numeric_limits<std::uint16_t>::max()) {
        return Usage("--port takes a number from 0 to 65535");
      }
      out_.port = static_cast<std::uint16_t>(*port);
    }
    return {};
  }

  Arguments& out_;
  CLI::App app_{"Copies to and from object stores, and finishes when they push back.", "tidegate"};
  Words shared_;
  Words comparisons_;
  Words source_;
  Words target_;
  std::vector<std::pair<transfer::Filter::Kind, std::string>> rules_;
  Words dialects_;
  Words ports_;
  Words seeds_;
  Words reports_;
  Words deadlines_;
  Words intervals_;
  VerbFlags verb_flags_;
  GatewayFlags gateway_flags_;
  SettingsBuilder source_settings_;
  SettingsBuilder target_settings_;
  bool version_ = false;
  bool serve_ = false;
};

}  // namespace

Error NeedsValue(std::string_view flag) {
  return Usage("{} needs a value; see tidegate --help", flag);
}

Result<void> ParseArguments(const Words& words, Arguments& arguments) {
  Words spelled = words;
  if (!words.empty() && words.front() == "help") {
    spelled.erase(spelled.begin());
    spelled.emplace_back("--help");
  }
  return Parser(arguments).Parse(spelled);
}

}  // namespace tidegate::cli
