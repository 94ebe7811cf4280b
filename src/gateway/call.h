#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "async/user_code.h"
#include "gateway/buckets.h"
#include "gateway/http/connection.h"
#include "gateway/open_uploads.h"
#include "gateway/referee.h"
#include "gateway/unread_replies.h"

namespace tidegate::gateway {

// What all requests share. For the gateway's thread alone.
struct Service {
  Service(Loop& host_loop, Buckets served);

  std::shared_ptr<Loop> loop;
  CancelSource closing;
  internal::TaskGroup background;
  Buckets buckets;
  // Bodies on their way to the store. A commit does not wait behind the parts of large uploads.
  Quota large_bodies;
  Quota small_bodies;
  Quota held_parts;
  UnreadReplies unread;
  Referee referee;
  OpenUploads uploads;
  // For listings that page by marker: the place that follows each marker lately given out.
  Recent<std::string> markers;
};

// One signed request, from its head to its reply.
struct Call {
  // Cancelled if the caller hangs up.
  const Cancellation& cancel() const { return connection.hung_up(); }
  template <class T>
  Task<Result<T>> Await(Future<T> future) const {
    return internal::AwaitFuture(service.loop, std::move(future), cancel());
  }
  // These two need a bucket.
  Store store() const { return bucket->store.ForCaller(caller); }
  std::string name() const { return request.bucket + '/' + request.key; }

  Service& service;
  Connection& connection;
  S3Request request;
  Payload payload;
  Caller caller;
  const Bucket* bucket = nullptr;
  std::string_view document{};  // The body, unless the operation reads that itself.
};

using Send = std::function<Task<Result<PutResult>>()>;

// The request's If-Match or If-None-Match, for a write or a delete.
Task<Result<Condition>> ConditionOf(const Call& call);

// Makes the call's object by `send`, which states `condition`. `digest` is of the bytes, and is
// needed only with a condition.
Task<Result<PutResult>> Publish(const Call& call, Condition condition, std::string digest,
                                Send send);

// While one lives, a caller that would soon give up on a silent request gets a 200 and then blanks,
// as from S3. So it is only for the operations whose errors clients also look for in a 200.
class KeepAlive {
 public:
  explicit KeepAlive(const Call& call);

 private:
  void Beat();

  Loop& loop_;
  Connection& connection_;
  Timer timer_;
};

}  // namespace tidegate::gateway
