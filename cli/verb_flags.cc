#include "cli/verb_flags.h"

#include <cctype>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "config/settings_table.h"

namespace tidegate::cli {
namespace {

using internal::InvalidArgument;
using internal::Status;

// Takes both forms of the AWS CLI. No error repeats a value.
Status AddMetadata(std::string_view text, Metadata& metadata) {
  const Error malformed = InvalidArgument(
      "--metadata takes KEY=VALUE,KEY=VALUE or, for values with commas, a JSON object of strings");
  if (internal::Trim(text).starts_with('{')) {
    const auto object = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!object.is_object() || object.empty()) return malformed;
    for (const auto& member : object.items()) {
      if (!member.value().is_string()) return malformed;
      metadata[internal::Lower(member.key())] = member.value().get<std::string>();
    }
    return {};
  }
  for (const std::string_view pair : internal::Split(text, ',')) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos) return malformed;
    metadata[internal::Lower(internal::Trim(pair.substr(0, equals)))] = pair.substr(equals + 1);
  }
  return {};
}

}  // namespace

std::vector<ValueFlag> VerbFlags::Of(Verb verb) {
  if (Copies(verb)) {
    return {
        {"--content-type", "TYPE", "In place of the source's or the extension's", &content_types_},
        {"--cache-control", "TEXT", "The header that readers get, such as max-age=60",
         &cache_controls_},
        {"--content-encoding", "E", "Likewise, such as gzip; nothing is packed", &encodings_},
        {"--content-disposition", "D", "Likewise, such as attachment", &dispositions_},
        {"--metadata", "K=V,...", "In place of the source's; may be repeated", &metadata_},
        {"--storage-class", "NAME", "Such as STANDARD_IA, NEARLINE or Cool", &storage_classes_},
        {"--acl", "NAME", "A canned ACL, such as public-read; not on Azure", &acls_}};
  }
  switch (verb) {
    case Verb::kPresign:
      return {{"--expires-in", "TIME", "Seconds, or such as 12h; at most 7d (1h)", &lifetimes_},
              {"--method", "GET|PUT", "What the link allows (GET)", &methods_}};
    case Verb::kUploads:
      return {{"--older-than", "TIME", "Only those begun this long ago, such as 7d", &ages_}};
    case Verb::kCommit:
      return {
          {"--read-version", "N", "Check all commits after N; -1 for a new table", &read_versions_},
          {"--id", "ID", "With --read-version, makes it safe to run again", &ids_}};
    default:
      return {};
  }
}

Status VerbFlags::Take(Arguments& arguments) const {
  TG_CHECK(TakeWrite(arguments));
  TG_CHECK(TakePresign(arguments.presign));
  TG_CHECK(TakeUploads(arguments));
  return TakeCommit(arguments.append);
}

Status VerbFlags::TakeWrite(Arguments& arguments) const {
  WriterOptions write;
  bool any = !metadata_.empty();
  const auto take = [&any](std::string_view name, const Words& given, std::string& into) -> Status {
    for (const std::string& text : given) {
      into = internal::Trim(text);
      if (into.empty()) return NeedsValue(fmt::format("--{}", name));
      any = true;
    }
    return {};
  };
  TG_CHECK(take("content-type", content_types_, write.content_type));
  TG_CHECK(take("storage-class", storage_classes_, write.storage_class));
  TG_CHECK(take("acl", acls_, write.acl));
  for (const auto& [name, given] :
       {std::pair("cache-control", &cache_controls_), std::pair("content-encoding", &encodings_),
        std::pair("content-disposition", &dispositions_)}) {
    if (!given->empty()) TG_CHECK(take(name, *given, write.content_headers[name]));
  }
  for (const std::string& text : metadata_) TG_CHECK(AddMetadata(text, write.metadata));
  if (any) arguments.transfer.write = std::move(write);
  return {};
}

Status VerbFlags::TakePresign(PresignOptions& options) const {
  for (const std::string& text : lifetimes_) {
    const internal::ParsedValue parsed = internal::ParseSeconds(internal::Trim(text));
    const double seconds = parsed ? parsed->number.value_or(0) : 0;
    if (seconds < 1)
      return InvalidArgument(
          "--expires-in takes a time from 1 second to 7 days, such as 3600 or 12h");
    options.expires_in = std::chrono::seconds(std::llround(seconds));
  }
  for (const std::string& text : methods_) {
    if (!internal::IsAmong(text, "get put")) return InvalidArgument("--method takes GET or PUT");
    const bool put = internal::EqualsIgnoreCase(text, "put");
    options.method = put ? PresignOptions::Method::kPut : PresignOptions::Method::kGet;
  }
  return {};
}

Status VerbFlags::TakeUploads(Arguments& arguments) const {
  for (const std::string& text : ages_) {
    // A bare 7 may mean days, and taken for seconds would abort uploads that are still running.
    const internal::ParsedValue parsed = internal::ParseBackoff(internal::Trim(text));
    const double seconds = parsed ? parsed->number.value_or(0) : 0;
    if (!parsed || (seconds > 0 &&
                    std::isalpha(static_cast<unsigned char>(internal::Trim(text).back())) == 0)) {
      return InvalidArgument("--older-than takes a time with its unit, such as 12h or 7d, or 0");
    }
    arguments.older_than = internal::FromSeconds(seconds);
  }
  if (arguments.abort && !arguments.older_than) {
    return InvalidArgument(
        "--abort needs --older-than, such as 7d, as an upload may still be running; 0 takes all");
  }
  return {};
}

Status VerbFlags::TakeCommit(AppendOptions& options) const {
  for (const std::string& text : read_versions_) {
    const auto version = internal::ParseUnsigned(text);
    if (text != "-1" && !(version && std::in_range<std::int64_t>(*version))) {
      return InvalidArgument(
          "--read-version takes a version, or -1 for a table that did not exist");
    }
    options.read_version = version ? static_cast<std::int64_t>(*version) : -1;
  }
  for (const std::string& id : ids_) {
    if (id.empty()) return NeedsValue("--id");
    if (read_versions_.empty()) {
      return InvalidArgument("--id needs --read-version, from which the log is searched for it");
    }
    options.id = id;
  }
  return {};
}

}  // namespace tidegate::cli
