#include "store/reads.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <map>
#include <utility>

#include "base/hash.h"
#include "store/piece_check.h"

namespace tidegate::internal {
namespace {

// Past this, requests side by side are quicker than one.
constexpr std::uint64_t kLargestMerge = 32 * kMiB;
// Past this, an MD5 takes longer than asking for the checksum.
constexpr std::uint64_t kLargestByEtag = 256 << 10;

// One request, and the ranges that it serves, by their index.
struct Fetch {
  Range range;
  std::vector<std::size_t> serves;
  std::optional<GetResult> result{};
};

// Unset for a range whose place depends on the object's size.
std::optional<Span> FixedSpan(const Range& range) {
  if (range.from_end || !range.length) return std::nullopt;
  return Clip(range, std::numeric_limits<std::uint64_t>::max());
}

std::vector<Fetch> PlanFetches(const std::vector<Range>& ranges, std::uint64_t merge_gap) {
  std::vector<Fetch> fetches;
  std::vector<std::size_t> fixed;
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    if (FixedSpan(ranges[i])) {
      fixed.push_back(i);
    } else {
      fetches.push_back({ranges[i], {i}});
    }
  }
  std::sort(fixed.begin(), fixed.end(),
            [&](std::size_t a, std::size_t b) { return ranges[a].offset < ranges[b].offset; });

  std::optional<Span> merged;
  for (const std::size_t index : fixed) {
    const Span span = *FixedSpan(ranges[index]);
    const bool joins = merged && span.begin - std::min(span.begin, merged->end) <= merge_gap &&
                       (span.end <= merged->end || span.end - merged->begin <= kLargestMerge);
    if (joins) {
      merged->end = std::max(merged->end, span.end);
    } else {
      merged = span;
      fetches.emplace_back();
    }
    fetches.back().range = merged->range();
    fetches.back().serves.push_back(index);
  }
  return fetches;
}

Task<void> RunFetch(Provider& provider, std::string key, Condition condition, Fetch& fetch,
                    CancelSource& scope) {
  TG_AWAIT(auto result,
           provider.Get(std::move(key), fetch.range, std::move(condition), scope.token()));
  if (result) {
    fetch.result = std::move(*result);
  } else {
    scope.Cancel(result.error());
  }
}

// Whether the ETag saves asking for the checksum of `whole`. It does if it is the MD5 of these
// bytes; one that is not shows no damage, since many ETags are no MD5. It also does if it is a
// file's time and size, as a web server such as nginx gives: that keeps no checksum to ask for.
bool EtagSettles(const ObjectInfo& info, const Bytes& whole) {
  const auto has = [&](const std::string& text) {
    return info.revision == text || info.revision == '"' + text + '"';
  };
  const auto time = std::chrono::floor<std::chrono::seconds>(info.modified.time_since_epoch());
  return has(fmt::format("{:x}-{:x}", time.count(), info.size)) ||
         (whole.size() <= kLargestByEtag && has(Hex(Md5(whole.view()))));
}

// Checks `pieces`, which are by offset, if they leave no byte of the object out.
Task<Status> CheckIfComplete(StoreRef store, ObjectInfo info,
                             std::multimap<std::uint64_t, Bytes> pieces, Cancellation cancel) {
  std::uint64_t end = 0;
  for (const auto& [offset, piece] : pieces) {
    if (offset <= end) end = std::max<std::uint64_t>(end, offset + piece.size());
  }
  if (end < info.size) co_return Status();
  PieceCheck check(std::move(store), std::move(info));
  for (const auto& entry : pieces) TG_AWAIT_CHECK(check.Add(entry.first, entry.second, cancel));
  co_return Status();
}

}  // namespace

bool NeedsCheck(const Range& asked, const GetResult& got) {
  const bool ranged = asked.from_end || asked.length;
  return ranged && got.bytes.size() == got.info.size && got.info.checksum.empty() &&
         !EtagSettles(got.info, got.bytes);
}

Task<Result<std::string>> LearnChecksum(StoreRef store, ObjectInfo object, Cancellation cancel) {
  if (!object.checksum.empty()) co_return object.checksum;
  TG_CO_ASSIGN(object.key, store->WholeKey(object.key));
  TG_AWAIT_RETURN(store->provider->ChecksumOf(object, std::move(cancel)));
}

Condition Pinned(const ObjectInfo& object) {
  return object.revision.empty() ? Condition() : Condition::Unchanged(object.revision);
}

Status CheckSameRevision(const ObjectInfo& a, const ObjectInfo& b) {
  // Where a store gives no revision, the time is the best there is.
  const bool same = a.revision == b.revision && a.size == b.size &&
                    (!a.revision.empty() || a.modified == b.modified);
  if (same) return {};
  return Error(Code::kPreconditionFailed, "the object was replaced while it was being read");
}

Task<Result<GetResult>> GetPiece(StoreRef store, std::string key, Range range, Condition condition,
                                 Cancellation cancel, ReadSink* sink) {
  TG_CO_ASSIGN(std::string whole, store->WholeKey(key));
  TG_CO_CHECK(CheckReadCondition(condition));
  TG_AWAIT_ASSIGN(
      GetResult result,
      store->provider->Get(std::move(whole), range, std::move(condition), std::move(cancel), sink));
  result.info = store->ForUser(std::move(result.info), std::move(key));
  co_return result;
}

Task<Result<GetResult>> GetObject(StoreRef store, std::string key, GetOptions options,
                                  Cancellation cancel) {
  TG_AWAIT_ASSIGN(GetResult result, GetPiece(store, std::move(key), options.range,
                                             std::move(options.condition), cancel));
  if (!options.skip_checksum_request && NeedsCheck(options.range, result)) {
    PieceCheck check(std::move(store), result.info);
    TG_AWAIT_CHECK(check.Add(0, result.bytes, std::move(cancel)));
  }
  co_return result;
}

Task<Result<ObjectInfo>> HeadObject(StoreRef store, std::string key, Cancellation cancel) {
  TG_CO_ASSIGN(std::string whole, store->WholeKey(key));
  TG_AWAIT_ASSIGN(ObjectInfo info,
                  store->provider->Head(std::move(whole), /*urgent=*/false, std::move(cancel)));
  co_return store->ForUser(std::move(info), std::move(key));
}

Task<Result<Tags>> GetObjectTags(StoreRef store, std::string key, Cancellation cancel) {
  TG_CO_ASSIGN(std::string whole, store->WholeKey(key));
  if (!store->provider->traits().takes_tags) co_return Tags();
  TG_AWAIT_RETURN(store->provider->GetTags(std::move(whole), std::move(cancel)));
}

Task<Result<std::vector<Bytes>>> GetRanges(StoreRef store, std::string key,
                                           std::vector<Range> ranges, GetRangesOptions options,
                                           Cancellation cancel) {
  TG_CO_ASSIGN(const std::string whole, store->WholeKey(key));
  TG_CO_CHECK(CheckReadCondition(options.condition));
  std::vector<Fetch> fetches = PlanFetches(ranges, options.merge_gap);
  CancelSource scope(cancel);
  TaskGroup group(store->runtime.loop);
  for (Fetch& fetch : fetches) {
    group.Spawn(RunFetch(*store->provider, whole, options.condition, fetch, scope));
  }
  TG_AWAIT_VOID(group.Join());

  std::vector<Bytes> pieces(ranges.size());
  std::multimap<std::uint64_t, Bytes> unchecked;
  for (const Fetch& fetch : fetches) {
    if (!fetch.result) co_return scope.token().reason();
    const ObjectInfo& info = fetch.result->info;
    TG_CO_CHECK(CheckSameRevision(info, fetches.front().result->info));
    const std::uint64_t start = Clip(fetch.range, info.size).begin;
    const bool settled =
        fetch.result->bytes.size() == info.size && !NeedsCheck(fetch.range, *fetch.result);
    for (const std::size_t index : fetch.serves) {
      const Span span = Clip(ranges[index], info.size);
      pieces[index] = fetch.result->bytes.Slice(span.begin - start, span.size());
      if (!settled) unchecked.emplace(span.begin, pieces[index]);
    }
  }
  if (!unchecked.empty()) {
    ObjectInfo info = store->ForUser(fetches.front().result->info, std::move(key));
    TG_AWAIT_CHECK(CheckIfComplete(store, std::move(info), std::move(unchecked), cancel));
  }
  co_return pieces;
}

}  // namespace tidegate::internal
