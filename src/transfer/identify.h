#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "transfer/job.h"
#include "transfer/location.h"

namespace tidegate::transfer {

// What was found at a location.
struct Found {
  bool folder = false;
  // Unset for a stream. Only the size, if the location's kind was known.
  std::optional<ObjectInfo> object{};
  // With `will_list`, of a folder in a bucket: the start of its recursive listing.
  std::optional<ListPage> first_page{};
};

// In a bucket, one name can be an object and a folder at once.
enum class Prefer { kObject, kFolder, kBoth };

// Finds out what `location` names. Nothing at all is Code::kNotFound. `will_list` spares a caller
// that goes on to list a folder one round trip.
Task<Result<Found>> Identify(Job& job, const Location& location, Prefer prefer,
                             bool will_list = false);

// The same for many at once, and it runs the job. A timeout, or an error that is fatal to the job,
// is reported and stops it.
std::vector<Result<Found>> IdentifyAll(Job& job, const std::vector<const Location*>& locations,
                                       Prefer prefer, bool will_list = false);

Error NothingAt(const Location& location);

}  // namespace tidegate::transfer
