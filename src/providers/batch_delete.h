#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "retry/request_loop.h"

namespace tidegate::internal {

class Provider;

// Provider::DeleteBatch for a store that has no batches: each key is deleted alone, all at once.
Task<std::vector<Status>> DeleteEach(Loop& loop, Provider& provider, std::vector<std::string> keys,
                                     Cancellation cancel);

// What a store has shown of its batch deletes.
enum class BatchSupport { kUnknown, kWorks, kRefused };

// The keys of one batch delete on their way to a result, whatever the store's wire format. A
// request holds as many keys as the pacer allows. Only those that were throttled, or met a
// temporary error, are sent again.
class BatchDelete {
 public:
  // Sends one request through the loop, wired to admission(), StartAttempt, Record and NoteFailure.
  using SendBatch = std::function<Task<Status>()>;
  using DeleteAlone = std::function<Task<Status>(std::string key)>;

  // A key that `fits_batch` refuses is deleted alone. `support` is the store's, and outlives this.
  BatchDelete(std::vector<std::string> keys, BatchSupport& support,
              const std::function<bool(std::string_view)>& fits_batch = {});

  // Gives one status for each key, in order. If the store refuses the batch as a request, each key
  // is deleted alone, and so are later ones unless a batch has worked before.
  Task<std::vector<Status>> Run(Loop& loop, SendBatch send, DeleteAlone delete_alone);

  Admission admission();
  // The keys that the attempt is to hold.
  const std::vector<std::string_view>& StartAttempt(const Attempt& attempt);
  const std::vector<std::string_view>& in_request() const { return in_request_; }
  // Takes what a reply says of each key in_request(), and gives the attempt's outcome. A missing
  // object counts as deleted. A key that the reply leaves out is deleted alone later.
  Outcome Record(std::vector<std::optional<Outcome>> outcomes);
  // For every attempt that failed.
  void NoteFailure(const Outcome& outcome);

 private:
  void GiveUp(const Error& error);
  Task<void> RunAlone(const DeleteAlone& delete_alone, std::size_t index);

  BatchSupport& support_;
  std::vector<std::string> keys_;
  std::vector<Status> results_;
  std::vector<bool> in_doubt_;     // Of each key, as it may pass through several requests.
  std::deque<std::size_t> open_;   // With no result yet; a request holds the first of them.
  std::deque<std::size_t> alone_;  // To be deleted with a request each.
  std::vector<std::string_view> in_request_;  // Until its reply has been read.
  std::size_t paced_as_ = 0;                  // The key by which the pacer knows the request.
};

}  // namespace tidegate::internal
