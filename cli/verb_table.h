#pragma once

#include <array>
#include <cstddef>
#include <limits>
#include <string_view>

#include "cli/arguments.h"

namespace tidegate::cli {

inline constexpr std::size_t kMany = std::numeric_limits<std::size_t>::max();

struct VerbSpec {
  Verb verb;
  const char* name;
  const char* usage;
  std::size_t min_operands;
  std::size_t max_operands;
  const char* summary;
};

inline constexpr std::array<VerbSpec, 18> kVerbs = {{
    {Verb::kRun, "run", "run -- COMMAND...", 1, kMany, "Run any S3 client, paced and settled"},
    {Verb::kServe, "serve", "serve", 0, 0, "The same gateway, for a whole host"},
    {Verb::kCopy, "cp", "cp [-r] SRC... DST", 2, kMany, "Copy between any two stores"},
    {Verb::kSync, "sync", "sync SRC DST", 2, 2, "Copy what is new or changed in a folder"},
    {Verb::kMove, "mv", "mv [-r] SRC DST", 2, 2, "Copy, and then remove the source"},
    {Verb::kList, "ls", "ls [-r] [URL]", 0, 1, "List an object, a folder, or the buckets"},
    {Verb::kCat, "cat", "cat URL", 1, 1, "Write an object to stdout"},
    {Verb::kStat, "stat", "stat URL", 1, 1, "Show an object's size, time and metadata"},
    {Verb::kRemove, "rm", "rm [-r] URL...", 1, kMany, "Remove objects, or what is in folders"},
    {Verb::kDiskUsage, "du", "du URL...", 1, kMany, "Add up the objects in a folder"},
    {Verb::kPresign, "presign", "presign URL", 1, 1, "Make a link that needs no credentials"},
    {Verb::kMakeBucket, "mb", "mb URL", 1, 1, "Make a bucket"},
    {Verb::kRemoveBucket, "rb", "rb URL", 1, 1, "Remove a bucket"},
    {Verb::kUploads, "uploads", "uploads URL", 1, 1, "List unfinished uploads, or abort old ones"},
    {Verb::kCommit, "commit", "commit TABLE FILE", 2, 2, "Commit actions to a Delta table's log"},
    {Verb::kCheck, "check", "check URL", 1, 1, "Show the credentials, and what a store allows"},
    {Verb::kSimulate, "simulate", "simulate SCENARIO", 1, 1,
     "Compare modes of pacing in virtual time"},
    {Verb::kDemo, "demo", "demo", 0, 0, "See what pacing does; needs no account"},
}};

// The other form of `simulate`.
inline constexpr VerbSpec kServeModelSpec = {Verb::kServeModel,
                                             "simulate --serve",
                                             "simulate --serve",
                                             0,
                                             0,
                                             "Serve a model store on loopback"};

inline const VerbSpec* FindVerb(std::string_view name) {
  for (const VerbSpec& spec : kVerbs) {
    if (name == spec.name) return &spec;
  }
  return nullptr;
}

}  // namespace tidegate::cli
