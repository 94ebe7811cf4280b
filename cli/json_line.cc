#include "cli/json_line.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/time.h"
#include "base/url_secrets.h"
#include "cli/findings.h"

namespace tidegate::cli {
namespace {

using Json = nlohmann::ordered_json;
using internal::HideSecrets;

void SetText(Json& object, const char* name, std::string_view text) {
  if (!text.empty()) object[name] = text;
}

Json ToJson(const Error& error) {
  Json object;
  object["code"] = CodeName(error.code());
  object["message"] = error.message();
  if (error.http_status() != 0) object["http_status"] = error.http_status();
  SetText(object, "provider_code", error.provider_code());
  SetText(object, "request_id", error.request_id());
  object["attempts"] = error.attempts();
  if (const auto delay = error.retry_after()) object["retry_after"] = internal::ToSeconds(*delay);
  object["maybe_applied"] = error.maybe_applied();
  SetText(object, "commit_id", error.commit_id());
  if (const auto version = error.read_version()) object["read_version"] = *version;
  if (const auto version = error.winning_version()) object["winning_version"] = *version;
  if (error.cause() != nullptr) object["cause"] = ToJson(*error.cause());
  return object;
}

Json ToJson(const HotSpot& spot) {
  Json object;
  object[spot.is_prefix ? "prefix" : "key"] = HideSecrets(spot.name);
  if (spot.rate) object["rate"] = *spot.rate;
  object["attempts"] = spot.attempts;
  object["throttles"] = spot.throttles;
  return object;
}

Json ToJson(const LimitMetrics& limit) {
  Json object;
  object["endpoint"] = limit.endpoint;
  object["bucket"] = limit.bucket;
  object["class"] = limit.request_class;
  if (limit.rate) object["rate"] = *limit.rate;
  object["attempts"] = limit.attempts;
  object["retries"] = limit.retries;
  if (limit.hedges > 0) {
    object["hedges"] = limit.hedges;
    object["hedges_won"] = limit.hedges_won;
  }
  object["throttles"] = limit.throttles;
  if (limit.cause != ThrottleCause::kNone) object["cause"] = CauseName(limit.cause);
  object["errors"] = limit.errors;
  object["wait"] = limit.wait.count();
  object["latency"] = limit.latency.count();
  for (const int percent : {50, 90, 99}) {
    const auto time = limit.latencies.Percentile(percent);
    if (time) object["latency_p" + std::to_string(percent)] = time->count();
  }
  object["served"] = limit.served;
  object["bytes"] = limit.bytes;
  for (const HotSpot& spot : limit.hot) object["hot"].push_back(ToJson(spot));
  return object;
}

Json ToJson(const CommitMetrics& table) {
  Json object;
  object["table"] = table.table;
  object["commits"] = table.commits;
  object["appends"] = table.appends;
  object["lost_races"] = table.lost_races;
  object["backoff"] = table.backoff.count();
  return object;
}

std::string_view ActionName(transfer::Action action) {
  if (action == transfer::Action::kCopy) return "copy";
  if (action == transfer::Action::kRemove) return "remove";
  return action == transfer::Action::kSkip ? "skip" : "";
}

std::string Dump(const Json& object) {
  return object.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace

std::string JsonLine(std::string_view op, const transfer::Record& record, bool dry_run) {
  Json object = Json::object();
  SetText(object, "op", op);
  SetText(object, "action", ActionName(record.action));
  if (dry_run) object["dry_run"] = true;
  SetText(object, "url", HideSecrets(record.url));
  SetText(object, "source", HideSecrets(record.source));
  if (record.size) object["size"] = *record.size;
  if (record.modified) object["modified"] = internal::FormatIsoTime(*record.modified);
  SetText(object, "revision", record.revision);
  SetText(object, "content_type", record.content_type);
  for (const auto& [name, value] : record.metadata) object["metadata"][name] = value;
  if (record.error) object["error"] = ToJson(*record.error);
  return Dump(object);
}

std::string JsonLine(const transfer::Findings& findings) {
  Json object;
  const auto set = [&object](const char* name, const auto& value) {
    if (value) object[name] = *value;
  };
  const auto set_condition = [&object](const char* name, const auto& enforcement) {
    if (enforcement) object[name] = EnforcementName(*enforcement);
  };
  object["op"] = "check";
  object["url"] = HideSecrets(findings.url);
  SetText(object, "credentials", findings.credentials.value_or(""));
  set("list", findings.list.allowed);
  set("read", findings.read.allowed);
  set("write", findings.write.allowed);
  set("delete", findings.remove.allowed);
  set_condition("put_if_absent", findings.put_if_absent);
  set_condition("put_if_unchanged", findings.put_if_unchanged);
  set("keeps_metadata", findings.keeps_metadata);
  return Dump(object);
}

std::string JsonLine(std::string_view table, const AppendResult& result) {
  Json object;
  object["op"] = "commit";
  object["url"] = HideSecrets(table);
  object["version"] = result.version;
  object["already_committed"] = result.already_committed;
  return Dump(object);
}

std::string JsonLine(const std::string& endpoint,
                     const std::map<std::string, std::string>& variables) {
  Json object;
  object["op"] = "serve";
  object["url"] = endpoint;
  object["variables"] = variables;
  return Dump(object);
}

std::string JsonLine(const Metrics& metrics) {
  Json object;
  object["op"] = "stats";
  object["limits"] = Json::array();
  for (const LimitMetrics& limit : metrics.limits) object["limits"].push_back(ToJson(limit));
  for (const CommitMetrics& table : metrics.tables) object["tables"].push_back(ToJson(table));
  return Dump(object);
}

std::string JsonLine(const ProgressRecord& record) {
  Json object;
  object["op"] = "progress";
  object["elapsed"] = std::round(1000 * record.elapsed) / 1000;
  if (const auto& progress = record.progress) {
    object["found"] = progress->found;
    object["all_found"] = progress->all_found;
    object["done"] = progress->done;
    object["failed"] = progress->failed;
    object["skipped"] = progress->skipped;
    object["bytes_found"] = progress->bytes_found;
    object["bytes_done"] = progress->bytes_done;
  }
  object["served"] = record.served;
  object["held_back_by"] = record.holdup;
  object["message"] = HideSecrets(record.message);
  return Dump(object);
}

}  // namespace tidegate::cli
