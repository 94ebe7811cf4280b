#include "providers/batch_delete.h"

#include <utility>

#include "async/task_group.h"
#include "providers/provider.h"

namespace tidegate::internal {
namespace {

// Stores with no batches answer as they would to any request that they do not know.
bool RefusesBatch(const Error& error) {
  const int status = error.http_status();
  return error.code() == Code::kUnsupported || error.code() == Code::kNotFound ||
         ((status == 400 || status == 405) &&
          (error.code() == Code::kFailed || error.code() == Code::kInvalidArgument));
}

Task<void> DeleteInto(Status& status, Provider& provider, std::string key, Cancellation cancel) {
  TG_AWAIT(status, provider.Delete({std::move(key)}, std::move(cancel)));
}

}  // namespace

Task<std::vector<Status>> DeleteEach(Loop& loop, Provider& provider, std::vector<std::string> keys,
                                     Cancellation cancel) {
  std::vector<Status> statuses(keys.size());
  TaskGroup deletes(loop);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    deletes.Spawn(DeleteInto(statuses[i], provider, std::move(keys[i]), cancel));
  }
  TG_AWAIT_VOID(deletes.Join());
  co_return statuses;
}

BatchDelete::BatchDelete(std::vector<std::string> keys, BatchSupport& support,
                         const std::function<bool(std::string_view)>& fits_batch)
    : support_(support), keys_(std::move(keys)), results_(keys_.size()), in_doubt_(keys_.size()) {
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    const bool fits = support != BatchSupport::kRefused && (!fits_batch || fits_batch(keys_[i]));
    (fits ? open_ : alone_).push_back(i);
  }
}

Task<std::vector<Status>> BatchDelete::Run(Loop& loop, SendBatch send, DeleteAlone delete_alone) {
  while (!open_.empty()) {
    TG_AWAIT(const Status sent, send());
    if (!sent) GiveUp(sent.error());
  }
  TaskGroup singles(loop);
  for (const std::size_t index : alone_) singles.Spawn(RunAlone(delete_alone, index));
  TG_AWAIT_VOID(singles.Join());
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    if (!results_[i] && in_doubt_[i]) results_[i] = WithDoubt(results_[i].error(), true);
  }
  co_return std::move(results_);
}

Admission BatchDelete::admission() {
  paced_as_ = open_.front();
  return {.request_class = RequestClass::kDelete, .key = keys_[paced_as_], .max_cost = [this] {
            return open_.size();
          }};
}

const std::vector<std::string_view>& BatchDelete::StartAttempt(const Attempt& attempt) {
  in_request_.clear();
  for (std::size_t i = 0; i < attempt.cost; ++i) in_request_.emplace_back(keys_[open_[i]]);
  return in_request_;
}

Outcome BatchDelete::Record(std::vector<std::optional<Outcome>> outcomes) {
  support_ = BatchSupport::kWorks;
  Outcome worst;
  std::vector<std::size_t> again;
  for (std::optional<Outcome>& outcome : outcomes) {
    const std::size_t index = open_.front();
    open_.pop_front();
    if (!outcome || outcome->maybe_applied) in_doubt_[index] = true;
    if (!outcome) {
      alone_.push_back(index);
      continue;
    }
    Verdict& verdict = outcome->verdict;
    // The pacer would slow the wrong name, so this one only backs off.
    if (verdict == Verdict::kKeyThrottled && index != paced_as_) verdict = Verdict::kTransient;
    if (verdict == Verdict::kThrottled || verdict == Verdict::kKeyThrottled ||
        verdict == Verdict::kTransient || verdict == Verdict::kAuthExpired ||
        verdict == Verdict::kClockSkew) {
      again.push_back(index);
      if (worst.verdict != Verdict::kThrottled) worst = std::move(*outcome);
    } else if (outcome->error && verdict != Verdict::kNotFound) {
      results_[index] = *outcome->error;
    }
  }
  open_.insert(open_.begin(), again.begin(), again.end());
  in_request_.clear();
  worst.served = outcomes.size() - again.size();
  worst.advanced = worst.served > 0;
  return worst;
}

void BatchDelete::NoteFailure(const Outcome& outcome) {
  if (!outcome.maybe_applied) return;
  for (std::size_t i = 0; i < in_request_.size(); ++i) in_doubt_[open_[i]] = true;
}

void BatchDelete::GiveUp(const Error& error) {
  const bool refused = RefusesBatch(error);
  if (refused && support_ == BatchSupport::kUnknown) support_ = BatchSupport::kRefused;
  for (const std::size_t index : open_) {
    if (refused) {
      alone_.push_back(index);
    } else {
      results_[index] = WithDoubt(error, false);
    }
  }
  open_.clear();
}

Task<void> BatchDelete::RunAlone(const DeleteAlone& delete_alone, std::size_t index) {
  TG_AWAIT(Status result, delete_alone(keys_[index]));
  results_[index] = std::move(result);
}

}  // namespace tidegate::internal
