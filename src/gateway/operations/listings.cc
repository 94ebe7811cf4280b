#include <algorithm>

#include "base/hash.h"
#include "gateway/operations/operations.h"
#include "gateway/s3/conditions.h"

namespace tidegate::gateway {
namespace {

constexpr std::uint64_t kLargestPage = 1000;

// A token holds all that the store needs to go on, since clients repeat only the prefix and the
// delimiter.
std::string TokenOf(const ListOptions& next) {
  return internal::Base64(internal::PercentEncode(next.start_after) + ' ' + next.page);
}

Status Resume(ListOptions& options, std::string_view token) {
  const std::string text = internal::DecodeBase64(token).value_or("");
  const std::size_t blank = text.find(' ');
  if (blank == std::string::npos)
    return internal::InvalidArgument("the continuation token is not valid");
  options.start_after = internal::PercentDecode(text.substr(0, blank));
  options.page = text.substr(blank + 1);
  return {};
}

// What the two versions of a listing share.
struct Listing {
  static Result<Listing> For(const Call& call, std::string_view start_parameter) {
    const S3Request& request = call.request;
    Listing listing;
    TG_ASSIGN(listing.encoder, NameEncoder::For(request));
    TG_ASSIGN(listing.max_keys, NumberIn(request, "max-keys", kLargestPage));
    listing.options = {.prefix = std::string(request.Parameter("prefix").value_or("")),
                       .delimiter = std::string(request.Parameter("delimiter").value_or("")),
                       .start_after = std::string(request.Parameter(start_parameter).value_or("")),
                       .page_size = std::min(listing.max_keys, kLargestPage)};
    const std::string& prefix = listing.options.prefix;
    TG_CHECK(CheckS3Key(prefix));
    TG_CHECK(call.bucket->CheckInside(prefix.substr(0, prefix.find_last_of("/\\") + 1)));
    return listing;
  }

  // Leaves `options.page` at the next page, or empty.
  Task<Status> Fetch(const Call& call) {
    if (max_keys == 0) options.page.clear();
    const Turns::Reading reading(call.service.referee.turns(), call.name() + options.prefix);
    for (bool more = max_keys > 0; more; more = size() == 0 && !options.page.empty()) {
      TG_AWAIT_ASSIGN(page, call.Await(call.store().List(options)));
      options.page = page.next_page;
      const auto hidden = [&](const std::string& name) {
        return name <= options.start_after ||
               (call.bucket->traits.on_local_disk && !call.bucket->CheckInside(name));
      };
      std::erase_if(page.prefixes, hidden);
      std::erase_if(page.objects, [&](const ObjectInfo& object) { return hidden(object.key); });
    }
    for (const ObjectInfo& object : page.objects) {
      if (!internal::IsUtf8(object.key))
        co_return NotOffered("the name " + object.key + ", which is not UTF-8");
    }
    co_return Status();
  }

  std::size_t size() const { return page.objects.size() + page.prefixes.size(); }

  Reply ToDocument(const Call& call, std::string text, bool with_owner) const {
    text += Text("Name", call.request.bucket) + Text("MaxKeys", std::to_string(max_keys)) +
            Text("IsTruncated", options.page.empty() ? "false" : "true") + encoder.Statement();
    if (!options.delimiter.empty()) text += encoder.Name("Delimiter", options.delimiter);
    for (const ObjectInfo& object : page.objects) {
      // DuckDB looks for the quotes of an ETag in this form.
      text += fmt::format(
          "<Contents>{}{}<ETag>&quot;{}&quot;</ETag><Size>{}</Size>{}{}</Contents>",
          encoder.Name("Key", object.key), Time("LastModified", object.modified),
          Unquoted(EtagOf(object.revision)), object.size,
          Text("StorageClass", object.storage_class.empty() ? "STANDARD" : object.storage_class),
          with_owner ? Owner() : "");
    }
    for (const std::string& prefix : page.prefixes) {
      text += Element("CommonPrefixes", encoder.Name("Prefix", prefix));
    }
    return Document("ListBucketResult", text);
  }

  NameEncoder encoder;
  std::uint64_t max_keys = 0;
  ListOptions options;
  ListPage page;
};

}  // namespace

Result<std::uint64_t> NumberIn(const S3Request& request, std::string_view name,
                               std::uint64_t otherwise) {
  const auto text = request.Parameter(name);
  const auto number = text ? internal::ParseUnsigned(*text) : otherwise;
  if (!number) return internal::InvalidArgument("{} must be a whole number", name);
  return *number;
}

Result<NameEncoder> NameEncoder::For(const S3Request& request) {
  const std::string_view type = request.Parameter("encoding-type").value_or("");
  if (!type.empty() && type != "url") return internal::InvalidArgument("encoding-type must be url");
  NameEncoder encoder;
  encoder.encodes_ = !type.empty();
  return encoder;
}

std::string NameEncoder::Name(std::string_view element, std::string_view name) const {
  return encodes_ ? Element(element, internal::PercentEncodePath(name)) : Text(element, name);
}

Task<Result<Reply>> ListObjectsV2(Call& call) {
  const S3Request& request = call.request;
  if (request.Parameter("list-type") != "2")
    co_return internal::InvalidArgument("list-type must be 2");
  TG_CO_ASSIGN(Listing listing, Listing::For(call, "start-after"));
  ListOptions& options = listing.options;
  std::string text = listing.encoder.Name("Prefix", options.prefix);
  if (!options.start_after.empty()) text += listing.encoder.Name("StartAfter", options.start_after);
  if (const auto token = request.Parameter("continuation-token")) {
    text += Text("ContinuationToken", *token);
    if (!token->empty()) TG_CO_CHECK(Resume(options, *token));
  }
  TG_AWAIT_CHECK(listing.Fetch(call));
  if (!options.page.empty()) text += Text("NextContinuationToken", TokenOf(options));
  text += Text("KeyCount", std::to_string(listing.size()));
  co_return listing.ToDocument(call, std::move(text), request.Parameter("fetch-owner") == "true");
}

// A marker alone is enough to go on from. But some stores can only skip to it by listing all that
// comes before, and some list in another order than by bytes. So the store's own token is kept.
Task<Result<Reply>> ListObjects(Call& call) {
  TG_CO_ASSIGN(Listing listing, Listing::For(call, "marker"));
  ListOptions& options = listing.options;
  Recent<std::string>& markers = call.service.markers;
  const auto place = [&](std::string_view marker) {
    return fmt::format("{1}{0}{2}{0}{3}{0}{4}", '\0', call.request.bucket, options.prefix,
                       options.delimiter, marker);
  };
  // botocore does not decode this version's prefix.
  std::string text =
      Text("Prefix", options.prefix) + listing.encoder.Name("Marker", options.start_after);
  const std::string asked = place(options.start_after);
  if (const std::string* token = markers.Find(asked)) {
    TG_CO_CHECK(Resume(options, *token));
    markers.Erase(asked);
  }
  TG_AWAIT_CHECK(listing.Fetch(call));
  if (!options.page.empty()) {
    const ListPage& page = listing.page;
    const std::string last = std::max(page.objects.empty() ? "" : page.objects.back().key,
                                      page.prefixes.empty() ? "" : page.prefixes.back());
    text += listing.encoder.Name("NextMarker", last);
    if (!call.bucket->traits.lists_in_order) markers.Set(place(last), TokenOf(options));
  }
  co_return listing.ToDocument(call, std::move(text), /*with_owner=*/true);
}

}  // namespace tidegate::gateway
