// Making, removing and listing buckets.

#include <utility>

#include "base/text.h"
#include "providers/gcs/gcs_session.h"

namespace tidegate::internal::gcs {
namespace {

Result<RestCall> ProjectCall(const Session& session, std::string_view verb,
                             RequestClass request_class, std::string method,
                             const std::string& project) {
  if (project.empty()) {
    return InvalidArgument(
        "GCS needs a project; give the setting project_id, or GOOGLE_CLOUD_PROJECT");
  }
  RestCall call = session.Call(verb, request_class, "", std::move(method), "/storage/v1/b");
  call.request.query.emplace_back("project", project);
  return call;
}

bool IsBucketResource(const JsonValue& reply) { return !reply["name"].text.empty(); }

bool IsBucketListing(const JsonValue& reply) {
  return reply["kind"].text == "storage#buckets" || !reply["items"].children.empty();
}

// A 409 is otherwise taken for a condition on an object that did not hold.
void TreatConflictAs(Code code, Outcome& outcome) {
  if (!outcome.error || outcome.error->http_status() != 409) return;
  outcome.verdict = Verdict::kPermanent;
  outcome.error = Error(code, outcome.error->message(), outcome.error->details());
}

}  // namespace

Task<Status> CreateGcsBucket(Session& session, std::string project, Cancellation cancel) {
  TG_CO_ASSIGN(RestCall call,
               ProjectCall(session, "create", RequestClass::kWrite, "POST", project));
  call.mutates = true;
  call.on_failure = [](Outcome& outcome) { TreatConflictAs(Code::kAlreadyExists, outcome); };
  call.request.headers.Set("content-type", "application/json");
  call.request.body =
      fmt::format(R"({{"name":{}}})", QuoteJson(PercentDecode(session.encoded_bucket())));
  TG_AWAIT_RETURN(
      StatusOf(session.SendForJson(std::move(call), IsBucketResource, std::move(cancel))));
}

Task<Status> DeleteGcsBucket(Session& session, Cancellation cancel) {
  RestCall call = session.Call("delete", RequestClass::kDelete, "", "DELETE", session.BucketPath());
  call.mutates = true;
  call.on_failure = [](Outcome& outcome) {
    TreatAsMissingBucket(outcome);
    TreatConflictAs(Code::kFailed, outcome);
  };
  TG_AWAIT(const auto reply, session.Send(std::move(call), std::move(cancel)));
  // After an attempt in doubt, that may have removed it.
  if (reply || (reply.error().maybe_applied() && reply.error().code() == Code::kBucketNotFound)) {
    co_return Status();
  }
  co_return reply.error();
}

Task<Result<std::vector<BucketInfo>>> ListGcsBuckets(Session& session, std::string project,
                                                     Cancellation cancel) {
  std::vector<BucketInfo> buckets;
  std::string token;
  do {
    TG_CO_ASSIGN(RestCall call, ProjectCall(session, "list the buckets beside", RequestClass::kList,
                                            "GET", project));
    if (!token.empty()) call.request.query.emplace_back("pageToken", token);
    TG_AWAIT_ASSIGN(const JsonValue reply,
                    session.SendForJson(std::move(call), IsBucketListing, cancel));
    for (const JsonValue& item : reply["items"].children) {
      buckets.push_back(
          {item["name"].text, ParseIsoTime(item["timeCreated"].text).value_or(WallTime())});
    }
    const std::string& next = reply["nextPageToken"].text;
    if (!next.empty() && next == token) {
      co_return Error(Code::kFailed, "the store repeated a page token");
    }
    token = next;
  } while (!token.empty());
  co_return buckets;
}

}  // namespace tidegate::internal::gcs
