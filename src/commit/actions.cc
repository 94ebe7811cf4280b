#include "commit/actions.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <functional>
#include <optional>

#include "base/text.h"

namespace tidegate::internal {
namespace {

using Kind = JsonValue::Kind;

constexpr std::string_view kIdsField = "tidegateIds";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::size_t kMostQuotedBytes = 80;

struct Field {
  std::string_view action;
  std::string_view name;
  Kind kind;
};

// What Delta's protocol requires of each action.
constexpr std::array<Field, 23> kRequiredFields = {{
    {"add", "path", Kind::kString},
    {"add", "partitionValues", Kind::kObject},
    {"add", "size", Kind::kNumber},
    {"add", "modificationTime", Kind::kNumber},
    {"add", "dataChange", Kind::kBool},
    {"remove", "path", Kind::kString},
    {"remove", "dataChange", Kind::kBool},
    {"cdc", "path", Kind::kString},
    {"cdc", "partitionValues", Kind::kObject},
    {"cdc", "size", Kind::kNumber},
    {"cdc", "dataChange", Kind::kBool},
    {"txn", "appId", Kind::kString},
    {"txn", "version", Kind::kNumber},
    {"protocol", "minReaderVersion", Kind::kNumber},
    {"protocol", "minWriterVersion", Kind::kNumber},
    {"metaData", "id", Kind::kString},
    {"metaData", "format", Kind::kObject},
    {"metaData", "schemaString", Kind::kString},
    {"metaData", "partitionColumns", Kind::kArray},
    {"metaData", "configuration", Kind::kObject},
    {"domainMetadata", "domain", Kind::kString},
    {"domainMetadata", "configuration", Kind::kString},
    {"domainMetadata", "removed", Kind::kBool},
}};
// By Kind.
constexpr std::array<std::string_view, 6> kKindNames = {
    "null", "true or false", "a whole number", "a string", "an array", "an object"};

std::optional<std::int64_t> WholeNumber(const JsonValue& value) {
  std::int64_t number = 0;
  const char* end = value.text.data() + value.text.size();
  const auto read = std::from_chars(value.text.data(), end, number);
  if (value.kind != Kind::kNumber || read.ec != std::errc() || read.ptr != end) return std::nullopt;
  return number;
}

Error Malformed(std::string_view problem) { return {Code::kInvalidArgument, problem}; }

Status ForEachLine(std::string_view text, const std::function<Status(std::string_view)>& take) {
  for (int number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    std::string_view line = text.substr(0, end);
    text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
    // Files that were joined each bring their own.
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    line = Trim(line);
    if (line.empty()) continue;
    const Status taken = take(line);
    if (!taken) return WithContext(fmt::format("line {}", number), taken.error());
  }
  return {};
}

Result<JsonValue> ParseLineAsObject(std::string_view line) {
  auto value = ParseJson(line);
  if (value && value->kind == Kind::kObject) return *std::move(value);
  return MakeError(Code::kInvalidArgument,
                   "expected one whole JSON object on the line, in UTF-8 and at most {} deep",
                   kMaxJsonDepth);
}

// Says whether the action is the first of its kind, or the first for its path, app id or domain.
bool Record(const JsonValue& action, Effects& effects) {
  const std::string& name = action.name;
  if (action.kind != Kind::kObject) return true;
  if (name == "protocol") return !std::exchange(effects.changes_protocol, true);
  if (name == "metaData") return !std::exchange(effects.changes_metadata, true);
  if (name == "add") return effects.added.insert(PercentDecode(action["path"].text)).second;
  if (name == "remove") return effects.removed.insert(PercentDecode(action["path"].text)).second;
  if (name == "domainMetadata") return effects.domains.insert(action["domain"].text).second;
  if (name == "txn") {
    const std::int64_t version = WholeNumber(action["version"]).value_or(-1);
    return effects.transactions.insert_or_assign(action["appId"].text, version).second;
  }
  if (name == "commitInfo") {
    effects.has_commit_timestamp = action["inCommitTimestamp"].kind != Kind::kNull;
    for (const JsonValue& id : action[kIdsField].children) effects.ids.insert(id.text);
  }
  return true;
}

Status CheckFields(const JsonValue& action) {
  bool known = action.name == "commitInfo";
  for (const Field& field : kRequiredFields) {
    if (field.action != action.name) continue;
    known = true;
    const JsonValue& value = action[field.name];
    if (value.kind == field.kind && (field.kind != Kind::kNumber || WholeNumber(value))) continue;
    return MakeError(Code::kInvalidArgument, "`{}` needs `{}`, as {}", action.name, field.name,
                     kKindNames.at(static_cast<std::size_t>(field.kind)));
  }
  if (known) return {};
  return MakeError(Code::kInvalidArgument,
                   "unknown action '{}'; use add, remove, txn, metaData, protocol, commitInfo, cdc "
                   "or domainMetadata",
                   action.name.substr(0, kMostQuotedBytes));
}

// Mistakes that would leave a table unreadable.
Status CheckValues(const JsonValue& action) {
  const auto is_text = [](const JsonValue& value) {
    return value.kind == Kind::kString || value.kind == Kind::kNull;
  };
  std::set<std::string_view> names;
  for (const JsonValue& field : action.children) {
    if (names.insert(field.name).second) continue;
    return MakeError(Code::kInvalidArgument, "the field '{}' is given twice",
                     field.name.substr(0, kMostQuotedBytes));
  }
  if (action.name == "commitInfo") return {};
  if (action["path"].kind == Kind::kString && action["path"].text.empty()) {
    return Malformed("`path` is empty");
  }
  if (WholeNumber(action["size"]).value_or(0) < 0) return Malformed("`size` is negative");
  if (!is_text(action["stats"])) return Malformed("`stats` must be a string that holds JSON");
  for (const std::string_view name : {"partitionValues", "configuration", "partitionColumns"}) {
    const auto& values = action[name].children;
    if (std::all_of(values.begin(), values.end(), is_text)) continue;
    return MakeError(Code::kInvalidArgument, "the values in `{}` must be strings", name);
  }
  return {};
}

Status Propose(std::string_view line, Proposal& proposal) {
  if (line.starts_with('#') || line.starts_with("//")) return {};
  TG_ASSIGN(JsonValue object, ParseLineAsObject(line));
  if (object.children.size() != 1 || object.children.front().kind != Kind::kObject) {
    return Malformed(R"(expected one action, such as {"add": {...}})");
  }
  JsonValue& action = object.children.front();
  TG_CHECK(CheckFields(action));
  TG_CHECK(CheckValues(action));
  const bool is_info = action.name == "commitInfo";
  if (!Record(action, proposal.effects) || (is_info && proposal.info.kind != Kind::kNull)) {
    return MakeError(Code::kInvalidArgument, "this `{}` repeats an earlier one", action.name);
  }
  if (proposal.effects.has_commit_timestamp ||
      EqualsIgnoreCase(action["configuration"]["delta.enableInCommitTimestamps"].text, "true")) {
    return Error(Code::kUnsupported, "in-commit timestamps are not supported");
  }
  if (is_info) {
    proposal.blind = proposal.blind && action["isBlindAppend"].text != "false";
    proposal.info = std::move(action);
    return {};
  }
  const bool appends = action.name == "add" && action["dataChange"].text == "true";
  proposal.blind = proposal.blind && (appends || action.name == "txn");
  proposal.lines.append(line).push_back('\n');
  return {};
}

std::string Serialise(const JsonValue& value) {
  if (value.kind == Kind::kNull) return "null";
  if (value.kind == Kind::kString) return QuoteJson(value.text);
  if (value.kind != Kind::kArray && value.kind != Kind::kObject) return value.text;
  std::string inner;
  for (const JsonValue& child : value.children) {
    if (!inner.empty()) inner += ',';
    if (value.kind == Kind::kObject) inner += QuoteJson(child.name) + ':';
    inner += Serialise(child);
  }
  return value.kind == Kind::kObject ? '{' + inner + '}' : '[' + inner + ']';
}

}  // namespace

std::string Proposal::InfoKey() const {
  JsonValue timeless = info;
  std::erase_if(timeless.children, [](const auto& field) { return field.name == "timestamp"; });
  return Serialise(timeless);
}

Result<Proposal> ParseProposal(std::string_view text) {
  Proposal proposal;
  TG_CHECK(ForEachLine(DecodeText(text),
                       [&proposal](std::string_view line) { return Propose(line, proposal); }));
  if (proposal.lines.empty() && proposal.info.kind == Kind::kNull) {
    return Malformed("there are no actions");
  }
  return proposal;
}

Result<Effects> ParseCommit(std::string_view text) {
  Effects effects;
  TG_CHECK(ForEachLine(text, [&effects](std::string_view line) -> Status {
    TG_ASSIGN(const JsonValue object, ParseLineAsObject(line));
    for (const JsonValue& action : object.children) Record(action, effects);
    return {};
  }));
  return effects;
}

std::string ComposeCommit(const std::vector<CommitPart>& parts, std::string_view txn_id,
                          WallTime now) {
  const Proposal& first = *parts.front().proposal;
  std::string body = R"({"commitInfo":{)";
  for (const JsonValue& field : first.info.children) {
    if (field.name != kIdsField) body += QuoteJson(field.name) + ':' + Serialise(field) + ',';
  }
  const auto unless_given = [&](std::string_view name, std::string_view value) {
    const auto& given = first.info.children;
    if (std::any_of(given.begin(), given.end(), [name](auto& one) { return one.name == name; })) {
      return;
    }
    body += fmt::format(R"("{}":{},)", name, value);
  };
  const auto millis = std::chrono::floor<std::chrono::milliseconds>(now.time_since_epoch());
  unless_given("timestamp", std::to_string(millis.count()));
  unless_given("operation", first.blind ? R"("WRITE")" : R"("COMMIT")");
  unless_given("operationParameters", first.blind ? R"({"mode":"Append"})" : "{}");
  unless_given("isBlindAppend", first.blind ? "true" : "false");
  unless_given("engineInfo", R"("tidegate/)" TIDEGATE_VERSION R"(")");
  unless_given("txnId", QuoteJson(txn_id));
  body += fmt::format(R"("{}":[)", kIdsField);
  for (const CommitPart& part : parts) body += QuoteJson(part.id) + ',';
  body.back() = ']';
  body += "}}\n";
  for (const CommitPart& part : parts) body += part.proposal->lines;
  return body;
}

}  // namespace tidegate::internal
