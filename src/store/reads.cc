#include "store/reads.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace tidegate::internal {
namespace {

// Past this, requests side by side are quicker than one.
constexpr std::uint64_t kLargestMerge = 32 * kMiB;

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

}  // namespace

Status CheckSameRevision(const ObjectInfo& a, const ObjectInfo& b) {
  // Where a store gives no revision, the time is the best there is.
  const bool same = a.revision == b.revision && a.size == b.size &&
                    (!a.revision.empty() || a.modified == b.modified);
  if (same) return {};
  return Error(Code::kPreconditionFailed, "the object was replaced while it was being read");
}

Task<Result<GetResult>> GetObject(StoreRef store, std::string key, Range range, Condition condition,
                                  Cancellation cancel) {
  TG_CO_ASSIGN(std::string whole, store->WholeKey(key));
  TG_CO_CHECK(CheckReadCondition(condition));
  TG_AWAIT_ASSIGN(GetResult result, store->provider->Get(std::move(whole), range,
                                                         std::move(condition), std::move(cancel)));
  result.info = store->ForUser(std::move(result.info), std::move(key));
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
  for (const Fetch& fetch : fetches) {
    if (!fetch.result) co_return scope.token().reason();
    const ObjectInfo& info = fetch.result->info;
    TG_CO_CHECK(CheckSameRevision(info, fetches.front().result->info));
    const std::uint64_t start = Clip(fetch.range, info.size).begin;
    for (const std::size_t index : fetch.serves) {
      const Span span = Clip(ranges[index], info.size);
      pieces[index] = fetch.result->bytes.Slice(span.begin - start, span.size());
    }
  }
  co_return pieces;
}

}  // namespace tidegate::internal
