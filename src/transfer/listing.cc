#include "transfer/listing.h"

#include <algorithm>
#include <utility>

#include "transfer/local_disk.h"

namespace tidegate::transfer {
namespace {

constexpr std::size_t kMostListedAhead = 10'000;

}  // namespace

Listing::Listing(Job& job, const Location& folder, bool recursive,
                 std::optional<ListPage> first_page)
    : job_(job), folder_(folder), recursive_(recursive), first_page_(std::move(first_page)) {
  requests_.push_back({.prefix = folder.prefix(), .delimiter = recursive ? "" : "/"});
}

Task<Result<ListPage>> Listing::Next() {
  ListOptions request = std::move(requests_.back());
  requests_.pop_back();
  under_way_ = true;
  TG_AWAIT(auto page, first_page_
                          ? internal::Ready<Result<ListPage>>(*std::exchange(first_page_, {}))
                          : job_.Await(folder_.root->store.List(request)));
  under_way_ = false;
  const bool flat = request.delimiter.empty();
  if (!page) {
    if (!flat || !folder_.is_local() || job_.stopped()) co_return page;
    // One unreadable subfolder fails a flat listing. Level by level, it costs only itself.
    requests_.push_back({.prefix = request.prefix, .delimiter = "/"});
    level_by_level_ = true;
    co_return ListPage{};
  }
  request.page = page->next_page;
  if (!request.page.empty()) requests_.push_back(std::move(request));
  if (flat && !page->objects.empty()) last_key_ = page->objects.back().key;
  if (flat || !recursive_) co_return page;

  std::erase_if(page->objects, [this](const ObjectInfo& info) { return info.key <= last_key_; });
  for (; !page->prefixes.empty(); page->prefixes.pop_back()) {
    requests_.push_back({.prefix = page->prefixes.back(), .delimiter = "/"});
  }
  co_return page;
}

Side::Side(Job& job, const Location& folder, const Options& options, bool keeps_markers)
    : job_(job),
      listing_(job, folder, /*recursive=*/true),
      filter_(options.filter),
      keeps_markers_(keeps_markers) {
  if (!folder.is_local() || options.index_folder.empty()) return;
  // A sync of a home folder would otherwise change its own source.
  const std::string indexes = LinkFollower().Follow(options.index_folder) + '/';
  const std::string own = folder.root->id + folder.prefix();
  if (indexes.starts_with(own)) index_prefix_ = indexes.substr(own.size());
}

void Side::Fetch() {
  if (listing_.ready() && line_.size() < kMostListedAhead) job_.Spawn(FetchPage());
}

Task<Status> Side::FetchPage() {
  TG_AWAIT(auto page, listing_.Next());
  if (page) {
    Append(std::move(page->objects));
  } else {
    failed_ = true;
    job_.Fail(page.error(), listing_.folder().text);
  }
  co_return Status();
}

void Side::Append(std::vector<ObjectInfo> objects) {
  if (!std::ranges::is_sorted(objects, {}, &ObjectInfo::key)) {
    std::ranges::sort(objects, {}, &ObjectInfo::key);
  }
  const std::size_t prefix_size = listing_.folder().prefix().size();
  for (ObjectInfo& object : objects) {
    if (object.key <= last_key_) in_order_ = false;
    last_key_ = object.key;
    const bool marker = IsMarker(object);
    held_files_ = held_files_ || !marker;
    object.key.erase(0, prefix_size);
    if (object.key.empty() || (marker && !keeps_markers_)) continue;
    if (!index_prefix_.empty() && object.key.starts_with(index_prefix_)) continue;
    if (filter_.Takes(object.key)) line_.push_back(std::move(object));
  }
}

}  // namespace tidegate::transfer
