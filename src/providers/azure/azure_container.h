#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "http/message.h"
#include "providers/remote.h"
#include "providers/rest_session.h"
#include "retry/outcome.h"
#include "tidegate/object.h"

namespace tidegate::internal::azure {

// Makes, signs and sends the requests to one container.
class Container final : public RestSession, private Protocol {
 public:
  Container(const RemoteParts& parts, Endpoint endpoint, std::string account, std::string name,
            std::shared_ptr<CredentialCache> credentials);

  // To a blob or, with no key, to the container. The method gives its class.
  RestCall Call(std::string_view verb, std::string method, const std::string& key) const;
  // For x-ms-copy-source. Whatever the store needs to read it is added when the request is signed.
  std::string SourceUrl(const std::string& key, const WriteTarget& to) const;

  Task<Result<Response>> Send(RestCall call, Cancellation cancel) {
    return RestSession::Send(std::move(call), *this, std::move(cancel));
  }
  // As Provider::Presign, with a service SAS.
  Task<Result<std::string>> Presign(std::string key, PresignOptions options, Cancellation cancel);

  const Endpoint& endpoint() const { return endpoint_; }
  const std::string& account() const { return account_; }

 private:
  void Ask(Request& request, const Download::Ask& ask) override;
  void Sign(Exchange& exchange) override;
  Outcome Judge(const Exchange& exchange, const Response& response) override;
  void AuthorizeSource(Request& request, const Credentials& credentials, WallTime now) const;
  std::string PathOf(const std::string& container, const std::string& key) const;

  Endpoint endpoint_;
  std::string account_;
  std::string name_;
};

// One page, without the directories that a hierarchical account lists among its blobs.
Task<Result<ListPage>> ListBlobs(Container& container, ListOptions options, Cancellation cancel);

// As Store's verbs for buckets.
Task<Status> CreateContainer(Container& container, Cancellation cancel);
Task<Status> DeleteContainer(Container& container, Cancellation cancel);
Task<Result<std::vector<BucketInfo>>> ListContainers(Container& container, Cancellation cancel);

// Judges a reply, or one part of a batch's, by its status and error code. `condition` is the one
// that a write stated.
Outcome JudgeReply(const Response& response, const Condition& condition);

// For a success that Azure would not have worded so.
Outcome NotFromAzure(const Response& response);

// Rewords the failure of a `request` whose tags or access tier were refused, as Code::kUnsupported.
Outcome ExplainRefusedProperty(const Request& request, Outcome outcome);

}  // namespace tidegate::internal::azure
