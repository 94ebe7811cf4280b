#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/json.h"
#include "base/status.h"

// What readers need of a table's protocol and schema, and of its files given those. All actions
// here have passed CheckAction.

namespace tidegate::internal {

Status CheckProtocol(const JsonValue& protocol);

// The columns and the partitioning that a `metaData` action sets.
class TableSchema {
 public:
  // Refuses a schema, partition columns or properties that readers cannot load. Gives nothing for
  // a schema that is nested too deeply for our parser.
  static Result<std::optional<TableSchema>> Parse(const JsonValue& metadata);

  // Whether `protocol` has the features that the columns need.
  Status CheckFeatures(const JsonValue& protocol) const;
  // Whether the partition values and statistics of an `add` or `cdc` fit the columns.
  Status CheckFile(const JsonValue& action) const;
  // Whether files that were written for `old` can still be read.
  Status CheckChangeFrom(const TableSchema& old, const JsonValue& protocol) const;

 private:
  struct Column {
    std::string type;  // A primitive's name, "variant", "struct", "array" or "map".
    bool nullable = true;
    // By the name that files and actions use: with column mapping, the physical one.
    std::map<std::string, Column> children{};
  };

  Result<Column> ParseType(const JsonValue& type, const std::string& path);
  Result<Column> ParseStruct(const JsonValue& type, const std::string& path);
  Status ParsePartitions(const JsonValue& names, const JsonValue& schema);
  std::string NameInFiles(const JsonValue& field) const;
  static Status CheckStatistics(const Column& parent, const JsonValue& values,
                                std::string_view kind);
  static Status CheckChange(const Column& old, const Column& now, bool may_widen);

  Column root_;
  std::set<std::string> partitions_;  // Keys of the root's children.
  std::set<std::string> features_;
  bool mapped_ = false;
};

}  // namespace tidegate::internal
