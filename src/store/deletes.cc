#include "store/deletes.h"

#include <map>
#include <utility>

namespace tidegate::internal {
namespace {

constexpr std::size_t kMostBatchesAtOnce = 8;

// By whole key, so that a key that is given twice is deleted once.
using Statuses = std::map<std::string, Status>;

Task<void> RunBatch(Provider& provider, std::vector<std::string> keys, Statuses& statuses,
                    Cancellation cancel) {
  TG_AWAIT(std::vector<Status> results, provider.DeleteBatch(keys, std::move(cancel)));
  for (std::size_t i = 0; i < keys.size(); ++i) statuses[keys[i]] = std::move(results[i]);
}

}  // namespace

Task<Status> DeleteObject(StoreRef store, std::string key, Cancellation cancel) {
  TG_CO_ASSIGN(std::string whole, store->WholeKey(key));
  TG_AWAIT_RETURN(store->provider->Delete(std::move(whole), std::move(cancel)));
}

Task<Status> DeleteObjectRevision(StoreRef store, std::string key, std::string revision,
                                  Cancellation cancel) {
  TG_CO_ASSIGN(const std::string whole, store->WholeKey(key));
  TG_AWAIT(Status deleted, store->provider->DeleteRevision(whole, std::move(revision), cancel));
  if (deleted || deleted.error().code() != Code::kPreconditionFailed) co_return deleted;
  // An earlier attempt, whose reply was lost, may be what broke the condition.
  TG_AWAIT(const auto now, store->provider->Head(whole, /*urgent=*/false, std::move(cancel)));
  if (!now && now.error().code() == Code::kNotFound) co_return Status();
  co_return deleted;
}

Task<Result<std::vector<DeleteResult>>> DeleteObjects(StoreRef store, std::vector<std::string> keys,
                                                      Cancellation cancel) {
  Statuses statuses;
  for (const std::string& key : keys) {
    if (auto whole = store->WholeKey(key)) statuses.emplace(std::move(*whole), Status());
  }
  TaskGroup batches(store->runtime.loop);
  for (auto next = statuses.begin(); next != statuses.end();) {
    std::vector<std::string> batch;
    while (next != statuses.end() && batch.size() < store->provider->traits().max_delete_batch) {
      batch.push_back((next++)->first);
    }
    batches.Spawn(RunBatch(*store->provider, std::move(batch), statuses, cancel));
    TG_AWAIT_VOID(batches.Join(kMostBatchesAtOnce - 1));
  }
  TG_AWAIT_VOID(batches.Join());

  std::vector<DeleteResult> results;
  results.reserve(keys.size());
  for (std::string& key : keys) {
    const auto whole = store->WholeKey(key);
    Status status = whole ? statuses[*whole] : Status(whole.error());
    if (!status)
      status = WithContext("delete " + store->root + store->prefix + key, status.error());
    results.push_back({std::move(key), std::move(status)});
  }
  co_return results;
}

}  // namespace tidegate::internal
