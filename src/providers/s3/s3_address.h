#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/settings.h"
#include "http/message.h"
#include "providers/s3/aws_hosts.h"
#include "providers/s3/s3_dialects.h"

namespace tidegate::internal {

// Where the requests for one bucket go, and which store answers there.
class S3Address {
 public:
  // Refuses an addressing style that cannot work. With `may_hold_bucket`, an unknown endpoint's
  // name may start with the bucket's, as `object_store` wants it under virtual-hosted addressing.
  static Result<S3Address> Make(const StoreUrl& url, const StoreSettings& settings,
                                bool may_hold_bucket);

  const S3Dialect& dialect() const { return *dialect_; }
  const std::string& root() const { return root_; }  // Before a key, it gives the object's URL.
  const std::string& bucket() const { return bucket_; }
  // The same for every region of one of AWS's domains, since a bucket's name is unique there.
  std::string endpoint_name() const;

  // Whether requests go over TLS, or stay on this machine.
  bool private_route() const { return !endpoint_ || endpoint_->tls || IsLoopback(endpoint_->host); }

  const std::string& region() const { return region_; }
  // Takes the region that a reply names, and says whether it is a usable one.
  bool MoveTo(std::string_view region);

  // Sets the scheme, the host and the path. An empty key means the bucket itself.
  void Aim(Request& request, std::string_view key) const;
  // The same for the service above all buckets.
  void AimAtService(Request& request) const;

 private:
  Status UseDefaultEndpoint();
  // Says whether the endpoint's name started with the bucket's, which is then taken off it.
  bool ReadEndpoint(Endpoint endpoint, bool may_hold_bucket);
  Status CheckVirtualHosting() const;

  const S3Dialect* dialect_ = nullptr;
  std::string root_;
  std::string bucket_;
  std::string region_;
  std::optional<Endpoint> endpoint_;  // Without the bucket. Unset for AWS's own.
  aws::HostVariant variant_;          // Of AWS's own.
  bool virtual_hosted_ = false;
};

}  // namespace tidegate::internal
