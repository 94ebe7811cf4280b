#include "store/write_token.h"

#include <utility>

namespace tidegate::internal {

WriteToken::WriteToken(StoreContext& store, WriteTarget& target, std::string id)
    : store_(store), key_(target.key), condition_(target.condition) {
  if (!store.provider->traits().writes_in_doubt) return;
  id_ = id.empty() ? store.runtime.loop.RandomId() : std::move(id);
  target.metadata[std::string(kWriteIdKey)] = id_;
  // The look before each attempt is then all that checks it.
  if (condition_.best_effort() && store.settings.conditional_put == ConditionalPut::kDisabled) {
    target.condition = {};
  }
}

Settle WriteToken::settle() {
  if (id_.empty()) return {};
  return {.read = [this](Cancellation cancel) { return Read(std::move(cancel)); },
          .conditional = condition_.kind() != Condition::Kind::kNone,
          .looks_first = condition_.best_effort()};
}

Task<Result<ReadBack>> WriteToken::Read(Cancellation cancel) {
  TG_AWAIT(auto info, store_.provider->Head(key_, /*urgent=*/true, std::move(cancel)));
  if (!info && info.error().code() != Code::kNotFound) co_return info.error();
  if (info && info->metadata[std::string(kWriteIdKey)] == id_ &&
      info->size == size_.value_or(info->size)) {
    landed_as_ = info->revision;
    co_return ReadBack{.landed = true};
  }
  const Status holds = CheckCondition(condition_, info ? &info->revision : nullptr);
  co_return holds ? ReadBack() : ReadBack{.lost = holds.error()};
}

Result<PutResult> WriteToken::Conclude(Result<PutResult> result) const {
  if (landed_as_) return PutResult{*landed_as_};
  if (result || !result.error().maybe_applied()) return result;
  const Error& error = result.error();
  Error::Details details = error.details();
  details.write_id = id_;
  Error marked(error.code(), error.message(), std::move(details));
  if (error.code() != Code::kOutcomeUnknown) return marked;
  return Error(error.code(),
               fmt::format("{}; if it landed, the object's metadata has {}={}", error.message(),
                           kWriteIdKey, id_),
               marked.details());
}

}  // namespace tidegate::internal
