#include "providers/s3/auth/sigv4.h"

#include <algorithm>
#include <initializer_list>
#include <utility>
#include <vector>

#include "base/hash.h"
#include "base/text.h"

namespace tidegate::internal {
namespace {

constexpr std::string_view kAlgorithm = "AWS4-HMAC-SHA256";
constexpr std::string_view kTerminator = "aws4_request";

using Field = std::pair<std::string_view, std::string_view>;

void Append(std::string& out, std::initializer_list<std::string_view> pieces) {
  for (const std::string_view piece : pieces) out += piece;
}

// "20260303T100000Z".
std::string Timestamp(WallTime time) {
  std::string text = FormatIsoTime(time);
  std::erase_if(text, [](char c) { return c == '-' || c == ':'; });
  return text;
}

// The order is that of the encoded text, which differs from that of the raw bytes.
void AppendQuery(std::string& out, const std::vector<NameValue>& query) {
  std::vector<NameValue> encoded;
  encoded.reserve(query.size());
  for (const auto& [name, value] : query) {
    encoded.emplace_back(PercentEncode(name), PercentEncode(value));
  }
  std::sort(encoded.begin(), encoded.end());
  std::string_view separator;
  for (const auto& [name, value] : encoded) {
    Append(out, {std::exchange(separator, "&"), name, "=", value});
  }
}

// Without the blanks around it, and with each run of blanks inside it as one space.
void AppendHeaderValue(std::string& out, std::string_view value) {
  value = Trim(value);
  while (!value.empty()) {
    const std::size_t word = std::min({value.find(' '), value.find('\t'), value.size()});
    out += value.substr(0, word);
    value = Trim(value.substr(word));
    if (!value.empty()) out += ' ';
  }
}

std::vector<Field> SignedFields(const Request& request) {
  std::vector<Field> fields;
  fields.reserve(static_cast<std::size_t>(request.headers.end() - request.headers.begin()) + 1);
  fields.emplace_back("host", request.host);
  for (const auto& [name, value] : request.headers) {
    if (name != "authorization" && name != "host") fields.emplace_back(name, value);
  }
  std::sort(fields.begin(), fields.end());
  return fields;
}

void AppendNames(std::string& out, const std::vector<Field>& fields) {
  std::string_view separator;
  for (const Field& field : fields) Append(out, {std::exchange(separator, ";"), field.first});
}

void AppendCanonicalRequest(std::string& out, const Request& request, std::string_view path,
                            const std::vector<Field>& fields, std::string_view payload_hash) {
  Append(out, {request.method, "\n", path, "\n"});
  AppendQuery(out, request.query);
  out += '\n';
  for (const auto& [name, value] : fields) {
    Append(out, {name, ":"});
    AppendHeaderValue(out, value);
    out += '\n';
  }
  out += '\n';
  AppendNames(out, fields);
  Append(out, {"\n", payload_hash});
}

}  // namespace

SigV4Signer::SigV4Signer(std::string service) : service_(std::move(service)) {}

const std::string& SigV4Signer::SigningKey(std::string_view secret, std::string_view day,
                                           std::string_view region) {
  scratch_.clear();
  Append(scratch_, {day, region, "/", secret});
  if (scratch_ != key_inputs_) {
    std::string key = "AWS4" + std::string(secret);
    const std::string_view service = service_;
    for (const std::string_view step : {day, region, service, kTerminator}) {
      key = HmacSha256(key, step);
    }
    key_inputs_ = scratch_;
    key_ = std::move(key);
  }
  return key_;
}

void SigV4Signer::Sign(Request& request, const Credentials& credentials, std::string_view region,
                       WallTime time, std::string_view payload_hash) {
  const bool s3 = service_ == "s3";
  const std::string timestamp = Timestamp(time);
  const std::string_view day(timestamp.data(), 8);
  const std::string& key = SigningKey(credentials.secret, day, region);

  request.headers.Set("x-amz-date", timestamp);
  if (!credentials.token.empty()) request.headers.Set("x-amz-security-token", credentials.token);
  if (s3) request.headers.Set("x-amz-content-sha256", std::string(payload_hash));
  const std::vector<Field> fields = SignedFields(request);

  // Every service but S3 encodes the path a second time.
  const std::string twice_encoded = s3 ? "" : PercentEncodePath(request.path);
  scratch_.clear();
  AppendCanonicalRequest(scratch_, request, s3 ? request.path : twice_encoded, fields,
                         payload_hash);
  const std::string request_hash = Hex(Sha256(scratch_));

  const auto append_scope = [&] {
    Append(scratch_, {day, "/", region, "/", service_, "/", kTerminator});
  };
  scratch_.clear();
  Append(scratch_, {kAlgorithm, "\n", timestamp, "\n"});
  append_scope();
  Append(scratch_, {"\n", request_hash});
  const std::string signature = Hex(HmacSha256(key, scratch_));

  scratch_.clear();
  Append(scratch_, {kAlgorithm, " Credential=", credentials.key_id, "/"});
  append_scope();
  scratch_ += ", SignedHeaders=";
  AppendNames(scratch_, fields);
  Append(scratch_, {", Signature=", signature});
  request.headers.Set("authorization", scratch_);
}

void SigV4Signer::SignQuery(Request& request, const Credentials& credentials,
                            std::string_view region, WallTime time, std::chrono::seconds lifetime) {
  const std::string timestamp = Timestamp(time);
  const std::string_view day(timestamp.data(), 8);
  std::string scope;
  Append(scope, {day, "/", region, "/", service_, "/", kTerminator});
  request.query.emplace_back("X-Amz-Algorithm", kAlgorithm);
  request.query.emplace_back("X-Amz-Credential", credentials.key_id + '/' + scope);
  request.query.emplace_back("X-Amz-Date", timestamp);
  request.query.emplace_back("X-Amz-Expires", std::to_string(lifetime.count()));
  request.query.emplace_back("X-Amz-SignedHeaders", "host");
  if (!credentials.token.empty()) {
    request.query.emplace_back("X-Amz-Security-Token", credentials.token);
  }
  std::string canonical;
  AppendCanonicalRequest(canonical, request, request.path, {{"host", request.host}},
                         kUnsignedPayload);
  std::string text;
  Append(text, {kAlgorithm, "\n", timestamp, "\n", scope, "\n", Hex(Sha256(canonical))});
  request.query.emplace_back("X-Amz-Signature",
                             Hex(HmacSha256(SigningKey(credentials.secret, day, region), text)));
}

}  // namespace tidegate::internal
