#include "gateway/referee.h"

#include <algorithm>

namespace tidegate::gateway {
namespace {

constexpr Duration kRaceMemory = std::chrono::minutes(1);
// Longer than any client goes on retrying.
constexpr Duration kUntoldMemory = std::chrono::minutes(15);
constexpr std::size_t kMostWritesRemembered = 8192;
constexpr std::size_t kMostTriesRemembered = 32;

bool Creates(const ConditionalWrite& write) {
  return write.condition.kind() == Condition::Kind::kAbsent;
}

bool IsRefusal(const Result<PutResult>& result) {
  return !result && (result.error().code() == Code::kAlreadyExists ||
                     result.error().code() == Code::kPreconditionFailed);
}

std::string IdentityOf(const ConditionalWrite& write) {
  return fmt::format("{}\n{}\n{}", write.digest, write.condition.revision(), write.name);
}

}  // namespace

Referee::Referee(Loop& loop)
    : turns_(loop),
      keys_(loop),
      creates_(loop, kRaceMemory, kMostWritesRemembered),
      untold_(loop, kUntoldMemory, kMostWritesRemembered) {}

Task<Result<PutResult>> Referee::Write(ConditionalWrite write, Cancellation hung_up) {
  Turns::Seat seat(
      turns_, {std::string(FolderOf(write.name)), write.digest, write.caller, write.connection});
  if (Creates(write)) TG_AWAIT_CHECK(seat.AwaitTurn(hung_up));
  bool raced = false;
  TG_AWAIT(auto result, SendUnlessLost(write, raced, hung_up));
  if (IsRefusal(result)) {
    TG_AWAIT(result, Reconsider(write, result.error(), hung_up));
  }
  if (IsRefusal(result) && Creates(write)) TG_AWAIT_VOID(seat.Lose(raced, hung_up));
  co_return result;
}

// A recent create only gives the reason to look: the object may have been deleted since.
Task<Result<PutResult>> Referee::SendUnlessLost(const ConditionalWrite& write, bool& raced,
                                                Cancellation hung_up) {
  for (std::uint64_t looked_after = 0;;) {
    TG_AWAIT_ASSIGN(NamedLocks::Held held, keys_.Lock(write.name, hung_up));
    const Create* const last = Creates(write) ? creates_.Find(write.name) : nullptr;
    if (last == nullptr || last->serial == looked_after) {
      TG_AWAIT(auto result, write.send());
      if (Creates(write) && (result || IsRefusal(result))) {
        creates_.Set(write.name, {++serial_, write.digest});
      }
      Remember(write, result, hung_up.cancelled());
      co_return result;
    }
    looked_after = last->serial;
    raced = last->digest != write.digest;
    held.reset();
    TG_AWAIT(const auto there, write.head());
    if (there) co_return Error(Code::kAlreadyExists, "the object already exists");
  }
}

void Referee::Remember(const ConditionalWrite& write, const Result<PutResult>& result,
                       bool hung_up) {
  const std::string identity = IdentityOf(write);
  if (result && !hung_up) return untold_.Erase(identity);
  if (result) return untold_.Set(identity, {.revision = result->revision});
  if (result.error().write_id().empty()) return;
  const Untold* const earlier = untold_.Find(identity);
  Untold untold = earlier != nullptr ? *earlier : Untold();
  if (untold.write_ids.size() == kMostTriesRemembered)
    untold.write_ids.erase(untold.write_ids.begin());
  untold.write_ids.push_back(result.error().write_id());
  untold_.Set(identity, std::move(untold));
}

// The write that stands in the way may be an earlier try of this one. Equal bytes would not show
// that, since a rival may have written the same. The same look tells whether a swap has met a
// missing object.
Task<Result<PutResult>> Referee::Reconsider(const ConditionalWrite& write, Error refusal,
                                            Cancellation hung_up) {
  const std::string identity = IdentityOf(write);
  if (Creates(write) && untold_.Find(identity) == nullptr) co_return refusal;
  TG_AWAIT(const auto there, write.head());
  const bool missing = !there && there.error().code() == Code::kNotFound;
  const Untold* const untold = untold_.Find(identity);
  if (untold == nullptr && missing && !Creates(write)) {
    co_return S3Error(404, "NoSuchKey", there.error().message());
  }
  if (untold == nullptr) co_return refusal;
  if (!there && !missing) {
    co_return internal::CausedBy(
        Code::kOutcomeUnknown,
        "an earlier try may have landed, and reading back failed: " + there.error().message(),
        there.error());
  }
  const bool stands = there && (there->revision == untold->revision ||
                                std::ranges::count(untold->write_ids, there->write_id) > 0);
  if (!stands && Creates(write)) co_return refusal;
  // A swap has happened even if another has followed it, which then hides whether it did.
  if (!stands && !untold->revision) {
    co_return Error(Code::kOutcomeUnknown,
                    "the object has changed, and this write may have landed before that");
  }
  const Result<PutResult> landed =
      PutResult{stands ? there->revision : untold->revision.value_or("")};
  Remember(write, landed, hung_up.cancelled());
  co_return landed;
}

}  // namespace tidegate::gateway
