#include "providers/gcs/gcs_presign.h"

#include "base/hash.h"
#include "base/text.h"

namespace tidegate::internal::gcs {

Result<std::string> SignUrl(const Session& session, const google::ServiceKey& signer,
                            std::string_view key, const PresignOptions& options, WallTime now) {
  constexpr std::string_view kAlgorithm = "GOOG4-RSA-SHA256";
  std::string timestamp = FormatIsoTime(now);
  std::erase_if(timestamp, [](char c) { return c == '-' || c == ':'; });
  const std::string scope = timestamp.substr(0, 8) + "/auto/storage/goog4_request";
  const Endpoint& endpoint = session.endpoint();
  const std::string path =
      fmt::format("{}/{}/{}", endpoint.path, session.encoded_bucket(), PercentEncodePath(key));
  // In the order of the names, as the signature needs it.
  const std::string query = fmt::format(
      "X-Goog-Algorithm={}&X-Goog-Credential={}&X-Goog-Date={}&X-Goog-Expires={}&"
      "X-Goog-SignedHeaders=host",
      kAlgorithm, PercentEncode(signer.email + '/' + scope), timestamp, options.expires_in.count());
  const std::string canonical = fmt::format(
      "{}\n{}\n{}\nhost:{}\n\nhost\nUNSIGNED-PAYLOAD",
      options.method == PresignOptions::Method::kPut ? "PUT" : "GET", path, query, endpoint.host);
  const std::string text =
      fmt::format("{}\n{}\n{}\n{}", kAlgorithm, timestamp, scope, Hex(Sha256(canonical)));
  TG_ASSIGN(const std::string signature, google::SignText(text, signer.private_key));
  return fmt::format("{}{}?{}&X-Goog-Signature={}", endpoint.origin(), path, query, Hex(signature));
}

}  // namespace tidegate::internal::gcs
