// Making, removing and listing containers.

#include <utility>

#include "base/xml.h"
#include "providers/azure/azure_container.h"

namespace tidegate::internal::azure {

Task<Status> CreateContainer(Container& container, Cancellation cancel) {
  RestCall call = container.Call("create", "PUT", "");
  call.mutates = true;
  TG_AWAIT(const auto reply, container.Send(std::move(call), std::move(cancel)));
  // After an attempt in doubt, that may have made it.
  if (reply || (reply.error().maybe_applied() && reply.error().code() == Code::kAlreadyExists)) {
    co_return Status();
  }
  co_return reply.error();
}

Task<Status> DeleteContainer(Container& container, Cancellation cancel) {
  // Azure itself would delete the blobs along with it.
  ListOptions options;
  do {
    TG_AWAIT_ASSIGN(ListPage page, ListBlobs(container, options, cancel));
    if (!page.objects.empty()) {
      co_return Error(Code::kFailed, "the container is not empty",
                      {.http_status = 409, .provider_code = "BucketNotEmpty"});
    }
    if (!page.next_page.empty() && page.next_page == options.page) {
      co_return Error(Code::kFailed, "the store repeated a page token");
    }
    options.page = std::move(page.next_page);
  } while (!options.page.empty());

  // And their old versions. An account that refuses the question keeps none.
  RestCall look = container.Call("list the versions in", "GET", "");
  look.admission.request_class = RequestClass::kList;
  for (const auto& [name, value] :
       {std::pair("comp", "list"), {"include", "versions"}, {"maxresults", "1"}}) {
    look.request.query.emplace_back(name, value);
  }
  TG_AWAIT(const auto versions, container.Send(std::move(look), cancel));
  if (!versions && versions.error().http_status() != 400) co_return versions.error();
  if (const auto listed = versions ? ParseXml(versions->body) : std::nullopt;
      listed && (!(*listed)["Blobs"].children.empty() || !(*listed)["NextMarker"].text.empty())) {
    co_return Error(Code::kFailed, "the container still holds old versions of blobs",
                    {.http_status = 409, .provider_code = "BucketNotEmpty"});
  }

  RestCall call = container.Call("delete", "DELETE", "");
  call.mutates = true;
  TG_AWAIT(const auto reply, container.Send(std::move(call), std::move(cancel)));
  if (reply || (reply.error().maybe_applied() && reply.error().code() == Code::kBucketNotFound)) {
    co_return Status();
  }
  co_return reply.error();
}

Task<Result<std::vector<BucketInfo>>> ListContainers(Container& container, Cancellation cancel) {
  std::vector<BucketInfo> buckets;
  std::string marker;
  do {
    RestCall call = container.Call("list the containers beside", "GET", "");
    call.admission.request_class = RequestClass::kList;
    call.request.path = container.endpoint().path + '/';
    call.request.query = {{"comp", "list"}};
    if (!marker.empty()) call.request.query.emplace_back("marker", marker);
    TG_AWAIT_ASSIGN(const Response reply, container.Send(std::move(call), cancel));
    const auto document = ParseXml(reply.body);
    if (!document || document->name != "EnumerationResults") co_return *NotFromAzure(reply).error;
    // Azure states no time of creation.
    for (const XmlElement& entry : (*document)["Containers"].children) {
      const auto changed = ParseHttpDate(entry["Properties"]["Last-Modified"].text);
      buckets.push_back({entry["Name"].text, changed.value_or(WallTime())});
    }
    const std::string& next = (*document)["NextMarker"].text;
    if (!next.empty() && next == marker) {
      co_return Error(Code::kFailed, "the store repeated a page token");
    }
    marker = next;
  } while (!marker.empty());
  co_return buckets;
}

}  // namespace tidegate::internal::azure
