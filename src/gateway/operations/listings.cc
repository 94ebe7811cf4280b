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

Status CheckListable(const std::string& name) {
  return internal::IsUtf8(name) ? Status()
                                : NotOffered("the name " + name + ", which is not UTF-8");
}

// What the three kinds of listing share.
struct Listing {
  static Result<Listing> For(const Call& call, std::string_view start_parameter) {
    const S3Request& request = call.request;
    Listing listing;
    TG_ASSIGN(listing.encoder, NameEncoder::For(request));
    TG_ASSIGN(listing.max_keys, NumberIn(request, "max-keys", kLargestPage));
    TG_ASSIGN(listing.options.prefix, TextIn(request, "prefix"));
    TG_ASSIGN(listing.options.delimiter, TextIn(request, "delimiter"));
    TG_ASSIGN(listing.options.start_after, TextIn(request, start_parameter));
    listing.options.page_size = std::min(listing.max_keys, kLargestPage);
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
    for (const ObjectInfo& object : page.objects) TG_CO_CHECK(CheckListable(object.key));
    for (const std::string& prefix : page.prefixes) TG_CO_CHECK(CheckListable(prefix));
    co_return Status();
  }

  // A marker alone is enough to go on from. But some stores can only skip to it by listing all
  // that comes before, and some list in another order than by bytes. So the store's own token is
  // kept. Gives the next marker, which is empty after the last page.
  Task<Result<std::string>> FetchByMarker(const Call& call) {
    Recent<std::string>& markers = call.service.markers;
    const auto place = [&](std::string_view marker) {
      return fmt::format("{1}{0}{2}{0}{3}{0}{4}", '\0', call.request.bucket, options.prefix,
                         options.delimiter, marker);
    };
    if (const std::string* token = markers.Find(place(options.start_after)))
      TG_CO_CHECK(Resume(options, *token));
    TG_AWAIT_CHECK(Fetch(call));
    if (options.page.empty()) co_return std::string();
    std::string last = std::max(page.objects.empty() ? "" : page.objects.back().key,
                                page.prefixes.empty() ? "" : page.prefixes.back());
    if (!call.bucket->traits.lists_in_order) markers.Set(place(last), TokenOf(options));
    co_return last;
  }

  std::size_t size() const { return page.objects.size() + page.prefixes.size(); }

  // Each object becomes an element called `entry`, which ends in `more`.
  std::string ToXml(const Call& call, std::string_view entry, std::string_view more) const {
    std::string text =
        Text("Name", call.request.bucket) + Text("MaxKeys", std::to_string(max_keys)) +
        Text("IsTruncated", options.page.empty() ? "false" : "true") + encoder.Statement();
    if (!options.delimiter.empty()) text += encoder.Name("Delimiter", options.delimiter);
    for (const ObjectInfo& object : page.objects) {
      // DuckDB looks for the quotes of an ETag in this form.
      text += fmt::format(
          "<{0}>{1}{2}<ETag>&quot;{3}&quot;</ETag><Size>{4}</Size>{5}{6}</{0}>", entry,
          encoder.Name("Key", object.key), Time("LastModified", object.modified),
          Unquoted(EtagOf(object.revision)), object.size,
          Text("StorageClass", object.storage_class.empty() ? "STANDARD" : object.storage_class),
          more);
    }
    for (const std::string& prefix : page.prefixes) {
      text += Element("CommonPrefixes", encoder.Name("Prefix", prefix));
    }
    return text;
  }

  NameEncoder encoder;
  std::uint64_t max_keys = 0;
  ListOptions options;
  ListPage page;
};

}  // namespace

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
  const bool with_owner = internal::IsAmong(request.Parameter("fetch-owner").value_or(""), "true");
  co_return Document("ListBucketResult",
                     text + listing.ToXml(call, "Contents", with_owner ? Owner() : ""));
}

Task<Result<Reply>> ListObjects(Call& call) {
  TG_CO_ASSIGN(Listing listing, Listing::For(call, "marker"));
  const NameEncoder& encoder = listing.encoder;
  const std::string& prefix = listing.options.prefix;
  // botocore does not decode this version's prefix, and others do. Most prefixes can suit both.
  const bool plain =
      prefix.find_first_of("%+") == std::string::npos &&
      std::ranges::none_of(prefix, [](char c) { return c > 0 && c < ' ' && c != '\n'; });
  std::string text = (plain ? Text("Prefix", prefix) : encoder.Name("Prefix", prefix)) +
                     encoder.Name("Marker", listing.options.start_after);
  TG_AWAIT_ASSIGN(const std::string next, listing.FetchByMarker(call));
  if (!next.empty()) text += encoder.Name("NextMarker", next);
  co_return Document("ListBucketResult", text + listing.ToXml(call, "Contents", Owner()));
}

// Programs empty a bucket by this listing. With no versioning, each object is its one version,
// "null". With it, the listing would hide the older ones.
Task<Result<Reply>> ListObjectVersions(Call& call) {
  const std::string_view version = call.request.Parameter("version-id-marker").value_or("");
  if (!version.empty() && version != "null") co_return NotOffered("object versions");
  if (call.bucket->traits.persistent && !call.bucket->traits.on_local_disk) {
    TG_AWAIT_ASSIGN(const bool versioned, call.Await(call.store().HasVersions()));
    if (versioned) co_return NotOffered("the versions of a bucket that has versioning");
  }
  TG_CO_ASSIGN(Listing listing, Listing::For(call, "key-marker"));
  const NameEncoder& encoder = listing.encoder;
  std::string text = encoder.Name("Prefix", listing.options.prefix) +
                     encoder.Name("KeyMarker", listing.options.start_after) +
                     Text("VersionIdMarker", version);
  TG_AWAIT_ASSIGN(const std::string next, listing.FetchByMarker(call));
  if (!next.empty())
    text += encoder.Name("NextKeyMarker", next) + Text("NextVersionIdMarker", "null");
  text += listing.ToXml(call, "Version",
                        Text("VersionId", "null") + Text("IsLatest", "true") + Owner());
  co_return Document("ListVersionsResult", text);
}

}  // namespace tidegate::gateway
