#include <algorithm>
#include <deque>
#include <pugixml.hpp>
#include <sstream>

#include "base/text.h"
#include "sim/azure/handlers.h"
#include "sim/codec.h"
#include "sim/mime.h"

namespace tidegate::sim::azure {
namespace {

constexpr std::size_t kMaxBatch = 256;

std::string SlashLowest(std::string_view name) {
  std::string rank(name);
  std::replace(rank.begin(), rank.end(), '/', '\0');
  return rank;
}

// `query.after` is as SlashLowest gives it. `names` holds those of the directories that are given
// as prefixes.
Page HierarchicalPage(const Bucket& bucket, const PageQuery& query,
                      std::deque<std::string>& names) {
  std::map<std::string, PageEntry> sorted;
  for (const auto& [key, object] : bucket.objects) {
    if (!key.starts_with(query.prefix)) continue;
    PageEntry entry{key, &object};
    if (!query.delimiter.empty()) {
      const std::string path = IsDirectory(object) ? key + '/' : key;
      const std::size_t slash = path.find('/', query.prefix.size());
      if (slash != std::string::npos) entry = {names.emplace_back(path.substr(0, slash + 1))};
    }
    sorted.emplace(SlashLowest(entry.name), entry);
  }
  Page page;
  auto next = sorted.upper_bound(std::string(query.after));
  for (; next != sorted.end() && page.entries.size() < query.limit; ++next) {
    page.entries.push_back(next->second);
  }
  page.truncated = next != sorted.end();
  return page;
}

void AddText(pugi::xml_node parent, const char* name, std::string_view text) {
  parent.append_child(name).text() = std::string(text).c_str();
}

void AddEntry(const Context& context, pugi::xml_node blobs, const PageEntry& entry) {
  pugi::xml_node node = blobs.append_child(entry.object == nullptr ? "BlobPrefix" : "Blob");
  const bool encoded = entry.name.find("\xEF\xBF\xBE") != std::string_view::npos ||
                       entry.name.find("\xEF\xBF\xBF") != std::string_view::npos;
  AddText(node, "Name", encoded ? codec::Escape(entry.name) : std::string(entry.name));
  if (encoded) node.child("Name").append_attribute("Encoded") = "true";
  if (entry.object == nullptr) return;
  const StoredObject& object = *entry.object;
  const pugi::xml_node properties = node.append_child("Properties");
  AddText(properties, "Last-Modified", codec::HttpDate(object.modified));
  AddText(properties, "Etag", object.etag.substr(1, object.etag.size() - 2));
  AddText(properties, "Content-Length", std::to_string(object.data.size()));
  AddText(properties, "BlobType", BlobTypeOf(object));
  const Attributes& attributes = object.attributes;
  AddText(properties, "Content-MD5",
          attributes.checksums.contains("md5") ? attributes.checksums.at("md5") : "");
  AddText(properties, "AccessTier",
          attributes.storage_class.empty() ? "Hot" : attributes.storage_class);
  if (attributes.storage_class.empty()) AddText(properties, "AccessTierInferred", "true");
  if (context.options.hierarchical) {
    AddText(properties, "ResourceType", IsDirectory(object) ? "directory" : "file");
  }
  if (context.Parameter("include").find("metadata") == std::string_view::npos) return;
  const pugi::xml_node metadata = node.append_child("Metadata");
  for (const auto& [name, value] : object.attributes.metadata) {
    AddText(metadata, name.c_str(), value);
  }
}

// The name after which the page starts; nothing if the marker is not one of ours.
std::optional<std::string> ReadPlace(const Context& context) {
  const std::string_view marker = context.Parameter("marker");
  if (!marker.empty()) return codec::FromHex(marker.substr(marker.find('!') + 1));
  // startFrom is inclusive, so the place is just before it.
  std::string place(context.Parameter("startFrom"));
  if (context.options.hierarchical) place = SlashLowest(place);
  if (place.empty()) return place;
  if (place.back() == '\0') return place.substr(0, place.size() - 1);
  --place.back();
  return place + '\xff';
}

}  // namespace

Answer ListBlobs(const Context& context) {
  const auto after = ReadPlace(context);
  const auto asked = internal::ParseUnsigned(context.call.Query("maxresults").value_or("5000"));
  const std::string_view delimiter = context.Parameter("delimiter");
  const bool hierarchical = context.options.hierarchical;
  if (!after || !asked || *asked == 0 || (hierarchical && !delimiter.empty() && delimiter != "/")) {
    return Fail("InvalidQueryParameterValue");
  }
  const PageQuery query{context.call.key, delimiter, *after,
                        std::min<std::size_t>(*asked, context.options.max_page_keys)};
  std::deque<std::string> names;
  Page page = hierarchical ? HierarchicalPage(context.bucket(), query, names)
                           : PageOf(context.bucket(), query);
  if (context.Has(Effect::kEmptyPage)) page = {.truncated = true};
  std::string marker;
  if (page.truncated) {
    std::string last = *after;
    if (!page.entries.empty()) last = page.entries.back().name;
    if (!page.entries.empty() && hierarchical) last = SlashLowest(last);
    marker = fmt::format("{}!{}", context.serial, codec::ToHex(last));
  }
  if (context.Has(Effect::kRepeatedToken)) marker = context.Parameter("marker");

  pugi::xml_document document;
  pugi::xml_node root = document.append_child("EnumerationResults");
  root.append_attribute("ServiceEndpoint") =
      fmt::format("http://{}/", context.call.Header("host")).c_str();
  root.append_attribute("ContainerName") = context.call.bucket.c_str();
  // The vendor's client asks for the next page with what is repeated here.
  if (!query.prefix.empty()) AddText(root, "Prefix", query.prefix);
  if (!delimiter.empty()) AddText(root, "Delimiter", delimiter);
  if (context.call.Query("maxresults")) AddText(root, "MaxResults", std::to_string(*asked));
  const pugi::xml_node blobs = root.append_child("Blobs");
  for (const PageEntry& entry : page.entries) AddEntry(context, blobs, entry);
  AddText(root, "NextMarker", marker);
  std::ostringstream body;
  document.save(body, "", pugi::format_raw | pugi::format_write_bom);
  return {200, {{"content-type", "application/xml"}}, body.str()};
}

Answer RunBatch(const Context& context) {
  if (context.options.hierarchical) {
    return Fail("FeatureNotYetSupportedForHierarchicalNamespaceAccounts");
  }
  const auto parts = SplitBatch(context.call.request);
  if (!parts || parts->empty()) return Fail("InvalidInput");
  if (parts->size() > kMaxBatch) return Fail("ExceedsMaxBatchRequestCount");
  std::vector<BatchedAnswer> answers;
  for (const BatchedRequest& part : *parts) {
    const Call call = ReadCall(part.request, context.options);
    Rejection rejection = CheckAccess(call, context.options, context.now);
    if (call.op != Op::kDelete || call.bucket != context.call.bucket)
      rejection = Fail("InvalidInput");
    if (const auto& refusal = context.interference.refused_keys.at(answers.size())) {
      rejection = ErrorAnswer(*refusal);
    }
    const Context inner{call,           context.interference, context.options, context.buckets,
                        context.states, context.now,          context.serial};
    answers.push_back({part.content_id, rejection ? *rejection : DeleteBlob(inner)});
  }
  Answer answer = JoinBatch(answers, fmt::format("batchresponse_{}", context.serial));
  answer.status = 202;
  return answer;
}

}  // namespace tidegate::sim::azure
