// The JSON and XML of requests and replies.

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>
#include <sstream>
#include <utility>

#include "base/text.h"
#include "sim/codec.h"
#include "sim/gcs/handlers.h"

namespace tidegate::sim::gcs {
namespace {

using Json = nlohmann::json;

struct UsualError {
  int status;
  const char* reason;  // In JSON.
  const char* code;    // In XML.
  const char* message;
};

// The first stands for any other status.
constexpr auto kUsualErrors = std::to_array<UsualError>({
    {400, "invalid", "InvalidArgument", "Invalid argument."},
    {401, "authError", "AuthenticationRequired", "Invalid Credentials"},
    {403, "forbidden", "AccessDenied", "Access denied."},
    {404, "notFound", "NoSuchKey", "Not Found"},
    {408, "uploadBrokenConnection", "RequestTimeout", "The request timed out."},
    {409, "conflict", "Conflict", "The request conflicts with another."},
    {410, "deleted", "Gone", "The upload session is no longer available."},
    {412, "conditionNotMet", "PreconditionFailed",
     "At least one of the pre-conditions you specified did not hold."},
    {416, "requestedRangeNotSatisfiable", "InvalidRange", "Request range not satisfiable"},
    {429, "rateLimitExceeded", "SlowDown", "Please reduce your request rate."},
    {499, "clientClosedRequest", "ClientClosedRequest", "The upload was cancelled."},
    {500, "internalError", "InternalError", "We encountered an internal error. Please try again."},
    {501, "notImplemented", "NotImplemented", "The model store does not implement this request."},
    {503, "backendError", "ServiceUnavailable", "Backend Error"},
});

constexpr std::array<std::pair<const char*, const char*>, 3> kHeaderFields = {
    {{"cache-control", "cacheControl"},
     {"content-disposition", "contentDisposition"},
     {"content-language", "contentLanguage"}}};

Answer JsonAnswer(const Json& json, int status = 200) {
  return {status,
          {{"content-type", "application/json; charset=UTF-8"}},
          json.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

Answer XmlError(const Refusal& refusal) {
  pugi::xml_document document;
  pugi::xml_node error = document.append_child("Error");
  error.append_child("Code").text() = refusal.code.c_str();
  error.append_child("Message").text() = refusal.message.c_str();
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return {refusal.status, {{"content-type", "application/xml; charset=UTF-8"}}, text.str()};
}

Json ResourceOf(const Context& context, const std::string& name) {
  const StoredObject& object = *context.Find(context.call.bucket, name);
  const Attributes& attributes = object.attributes;
  Json json;
  json["kind"] = "storage#object";
  json["bucket"] = context.call.bucket;
  json["name"] = name;
  if (!object.data.empty() || !context.options.omits_zero_size) {
    json["size"] = std::to_string(object.data.size());
  }
  json["generation"] = std::to_string(object.generation);
  json["metageneration"] = "1";
  json["timeCreated"] = json["updated"] = codec::IsoDate(object.modified);
  json["storageClass"] = attributes.storage_class.empty() ? "STANDARD" : attributes.storage_class;
  json["crc32c"] = object.crc32c;
  // An ETag with a dash stands for an object that was put together from parts, and has no MD5.
  if (object.etag.find('-') == std::string::npos) {
    json["md5Hash"] = codec::ToBase64(codec::FromHex(object.etag.substr(1, 32)).value_or(""));
  }
  for (const auto& [header, field] : kHeaderFields) {
    if (attributes.headers.contains(header)) json[field] = attributes.headers.at(header);
  }
  if (!attributes.content_type.empty()) json["contentType"] = attributes.content_type;
  if (!attributes.content_encoding.empty()) json["contentEncoding"] = attributes.content_encoding;
  for (const auto& [key, value] : attributes.metadata) json["metadata"][key] = value;
  return json;
}

}  // namespace

Answer ErrorAnswer(const Call& call, Refusal refusal) {
  const auto* usual =
      std::find_if(kUsualErrors.begin(), kUsualErrors.end(),
                   [&refusal](const UsualError& error) { return error.status == refusal.status; });
  if (usual == kUsualErrors.end()) usual = kUsualErrors.begin();
  const bool xml = SpeaksXml(call.request);
  if (refusal.code.empty()) refusal.code = xml ? usual->code : usual->reason;
  if (refusal.message.empty()) refusal.message = usual->message;
  if (refusal.message.ends_with(kHotName)) {
    refusal.message = fmt::format("The object {}/{} {}", call.bucket, call.key, kHotName);
  }
  if (xml) return XmlError(refusal);
  Json json;
  Json& error = json["error"];
  error["code"] = refusal.status;
  error["message"] = refusal.message;
  Json& cause = error["errors"][0];
  cause["message"] = refusal.message;
  cause["domain"] = refusal.status == 429 ? "usageLimits" : "global";
  cause["reason"] = refusal.code;
  return JsonAnswer(json, refusal.status);
}

Answer NoSuchBucket(const Call& call) {
  return ErrorAnswer(call, {404, SpeaksXml(call.request) ? "NoSuchBucket" : "",
                            "The specified bucket does not exist."});
}

Answer NoSuchObject(const Call& call, std::string_view key) {
  return ErrorAnswer(call, {404, "", fmt::format("No such object: {}/{}", call.bucket, key)});
}

Answer ObjectAnswer(const Context& context) {
  return JsonAnswer(ResourceOf(context, context.call.key));
}

Answer RewriteAnswer(const Context& context, std::uint64_t done, std::uint64_t size) {
  Json json;
  json["kind"] = "storage#rewriteResponse";
  json["totalBytesRewritten"] = std::to_string(done);
  json["objectSize"] = std::to_string(size);
  json["done"] = done == size;
  if (done == size) {
    json["resource"] = ResourceOf(context, context.call.key);
  } else {
    json["rewriteToken"] = std::to_string(done);
  }
  return JsonAnswer(json);
}

Answer ListAnswer(const Context& context, const Page& page, std::string_view next_token) {
  Json json;
  json["kind"] = "storage#objects";
  if (!next_token.empty()) json["nextPageToken"] = next_token;
  for (const PageEntry& entry : page.entries) {
    if (entry.object == nullptr) {
      json["prefixes"].emplace_back(entry.name);
    } else {
      json["items"].push_back(ResourceOf(context, std::string(entry.name)));
    }
  }
  return JsonAnswer(json);
}

Answer BucketAnswer(std::string_view name) {
  Json json;
  json["kind"] = "storage#bucket";
  json["id"] = json["name"] = name;
  return JsonAnswer(json);
}

Answer BucketsAnswer(const Buckets& buckets) {
  Json json;
  json["kind"] = "storage#buckets";
  for (const auto& [name, bucket] : buckets) {
    json["items"].push_back({{"name", name}, {"timeCreated", codec::IsoDate(bucket.created)}});
  }
  return JsonAnswer(json);
}

std::optional<Resource> ReadResource(std::string_view json) {
  Resource resource;
  if (json.empty()) return resource;
  Json given = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!given.is_object()) return std::nullopt;
  const auto text = [](const Json& value) {
    return value.is_string() ? value.get<std::string>() : "";
  };
  resource.name = text(given["name"]);
  resource.crc32c = text(given["crc32c"]);
  resource.md5 = text(given["md5Hash"]);
  resource.attributes.content_type = text(given["contentType"]);
  resource.attributes.content_encoding = text(given["contentEncoding"]);
  for (const auto& [header, field] : kHeaderFields) {
    if (given.contains(field)) resource.attributes.headers[header] = text(given[field]);
  }
  const std::string named = text(given["storageClass"]);
  if (named == "NEARLINE" || named == "COLDLINE" || named == "ARCHIVE") {
    resource.attributes.storage_class = named;
  } else if (!named.empty() && named != "STANDARD") {
    return std::nullopt;
  }
  for (const auto& entry : given["metadata"].items()) {
    resource.attributes.metadata[entry.key()] = text(entry.value());
  }
  return resource;
}

std::optional<Composition> ReadComposition(std::string_view json) {
  Json given = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!given.is_object() || !given["sourceObjects"].is_array()) return std::nullopt;
  auto destination = ReadResource(given["destination"].dump());
  if (!destination) return std::nullopt;
  Composition composition{.destination = *std::move(destination)};
  for (Json& source : given["sourceObjects"]) {
    if (!source.is_object() || !source["name"].is_string()) return std::nullopt;
    const Json generation = source.value("generation", Json(""));
    composition.sources.emplace_back(
        source["name"].get<std::string>(),
        generation.is_string() ? generation.get<std::string>() : generation.dump());
  }
  return composition;
}

}  // namespace tidegate::sim::gcs
