#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

// The actions and the keys of a Delta log.

namespace tidegate::sim {

inline constexpr std::string_view kCreateTable =
    R"({"protocol":{"minReaderVersion":1,"minWriterVersion":2}})"
    "\n"
    R"({"metaData":{"id":"t","format":{"provider":"parquet","options":{}},)"
    R"("schemaString":"{\"type\":\"struct\",\"fields\":[]}",)"
    R"("partitionColumns":[],"configuration":{}}})"
    "\n";

inline std::string AddFile(std::string_view path) {
  return fmt::format(R"({{"add":{{"path":"{}","partitionValues":{{}},"size":1,)"
                     R"("modificationTime":1,"dataChange":true}}}})"
                     "\n",
                     path);
}

inline std::string RemoveFile(std::string_view path) {
  return fmt::format("{{\"remove\":{{\"path\":\"{}\",\"dataChange\":true}}}}\n", path);
}

inline std::string Txn(std::string_view app, int version) {
  return fmt::format("{{\"txn\":{{\"appId\":\"{}\",\"version\":{}}}}}\n", app, version);
}

inline std::string LogKey(std::int64_t version) {
  return fmt::format("_delta_log/{:020}.json", version);
}

inline std::string CheckpointKey(std::int64_t version) {
  return fmt::format("_delta_log/{:020}.checkpoint.parquet", version);
}

}  // namespace tidegate::sim
