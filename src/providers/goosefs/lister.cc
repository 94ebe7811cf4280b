#include "providers/goosefs/lister.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "async/task_group.h"
#include "base/hash.h"
#include "providers/goosefs/scratch_names.h"

namespace tidegate::internal::goosefs {
namespace {

using Entry = Lister::Entry;
using Entries = Lister::Entries;

constexpr std::size_t kMostPausedListings = 16;
constexpr Duration kPausedListingLife = std::chrono::minutes(5);
constexpr std::size_t kMostDirectoryEntries = 10'000'000;
// The directories among this many of the next entries are fetched side by side.
constexpr std::size_t kLookAhead = 32;
// A scratch file that is older was left by a writer that died, so it is listed.
constexpr Duration kScratchLife = std::chrono::hours(1);

// Fills one page.
class Walk {
 public:
  // `from` is the least key that is wanted.
  Walk(Cluster& cluster, const ListOptions& options, std::string from, Entries& entries)
      : cluster_(cluster), options_(options), from_(std::move(from)), entries_(entries) {}

  Task<Result<Entries>> Fetch(std::string directory, Cancellation cancel) const {
    Entries children;
    std::size_t seen = 0;
    const std::string path = cluster_.PathOf(directory);
    MasterCall call{"list", directory, ListStatus(path), RequestClass::kList};
    call.on_reply = [&](std::string_view message, bool first) -> Status {
      if (first) children.clear();
      TG_ASSIGN(const std::vector<File> files, ReadFiles(message));
      seen = (first ? 0 : seen) + files.size();
      if (seen > kMostDirectoryEntries) {
        return MakeError(Code::kFailed, "a directory has over {} entries", kMostDirectoryEntries);
      }
      for (const File& file : files) {
        // Listing a file gives that file.
        if (file.path != path) TG_CHECK(AddChild(directory, file, children));
      }
      return {};
    };
    TG_AWAIT(const Status listed, cluster_.Send(std::move(call), std::move(cancel)));
    if (!listed && listed.error().code() == Code::kNotFound) co_return Entries();
    if (!listed) co_return listed.error();
    std::ranges::sort(children, std::greater(), &Entry::key);
    const auto same = [](const Entry& a, const Entry& b) { return a.key == b.key; };
    children.erase(std::unique(children.begin(), children.end(), same), children.end());
    HideBusyScratchFiles(children);
    co_return children;
  }

  // Leaves in `entries` what follows the page.
  Task<Result<ListPage>> Run(Cancellation cancel) {
    ListPage page;
    while (!entries_.empty()) {
      const Entry& next = entries_.back();
      if (!page.prefixes.empty() && next.key.starts_with(page.prefixes.back())) {
        entries_.pop_back();
        continue;
      }
      const std::size_t room = options_.page_size - page.objects.size() - page.prefixes.size();
      if (NeedsFetch(next)) {
        TG_AWAIT_CHECK(FetchNext(std::clamp<std::size_t>(room, 1, kLookAhead), cancel));
        continue;
      }
      if (room == 0) break;
      if (const std::size_t end = EndOfCommonPrefix(next.key); end != std::string::npos) {
        page.prefixes.push_back(next.key.substr(0, end));
      } else {
        ObjectInfo& object = page.objects.emplace_back();
        object.key = next.key;
        object.size = next.size;
        object.revision = std::to_string(next.id);
        object.modified = next.modified;
      }
      entries_.pop_back();
    }
    co_return page;
  }

 private:
  Status AddChild(const std::string& directory, const File& file, Entries& children) const {
    if (file.name.empty() || file.name == "." || file.name == ".." ||
        file.name.find('/') != std::string::npos) {
      return MalformedReply("a directory lists a name that no file can have");
    }
    std::string key = directory + file.name + (file.folder ? "/" : "");
    // An endless chain of directories would end the listing no other way.
    if (key.size() > 2 * kLongestPath) return MalformedReply("a path is too long");
    const bool holds_start = file.folder && from_.starts_with(key) &&
                             (key != options_.start_after || EndOfCommonPrefix(key) == key.npos);
    if (!key.starts_with(options_.prefix) || (key < from_ && !holds_start)) return {};
    if (!file.folder && !file.completed) return {};
    children.push_back({std::move(key), file.id, file.length, file.modified});
    return {};
  }

  // Takes out the files of writers at work. But while a file has been renamed aside and has no
  // successor, its scratch files are all that there is of it, so they show.
  void HideBusyScratchFiles(Entries& children) const {
    std::set<std::string> missing;
    for (const Entry& child : children) {
      const auto name = ParseScratchKey(child.key);
      if (name && name->kind == Scratch::kOld &&
          !std::ranges::binary_search(children, name->target, std::greater(), &Entry::key)) {
        missing.insert(name->target);
      }
    }
    const WallTime now = cluster_.loop().WallNow();
    std::erase_if(children, [&](const Entry& child) {
      const auto name = ParseScratchKey(child.key);
      return name && !missing.contains(name->target) &&
             now - std::max(name->time, child.modified) < kScratchLife;
    });
  }

  std::size_t EndOfCommonPrefix(const std::string& key) const {
    if (options_.delimiter.empty()) return std::string::npos;
    const std::size_t mark = key.find(options_.delimiter, options_.prefix.size());
    return mark == std::string::npos ? mark : mark + options_.delimiter.size();
  }

  bool NeedsFetch(const Entry& entry) const {
    return entry.is_directory() && EndOfCommonPrefix(entry.key) == std::string::npos;
  }

  Task<void> FetchInto(std::string directory, Result<Entries>& children,
                       Cancellation cancel) const {
    TG_AWAIT(children, Fetch(std::move(directory), std::move(cancel)));
  }

  // Puts their children in the place of the directories among the next `count` entries.
  Task<Status> FetchNext(std::size_t count, Cancellation cancel) {
    count = std::min(count, entries_.size());
    std::vector<Result<Entries>> runs(count, Entries());
    TaskGroup fetches(cluster_.loop());
    for (std::size_t i = count; i-- > 0; entries_.pop_back()) {
      if (NeedsFetch(entries_.back())) {
        fetches.Spawn(FetchInto(entries_.back().key, runs[i], cancel));
      } else {
        runs[i]->push_back(std::move(entries_.back()));
      }
    }
    TG_AWAIT_VOID(fetches.Join());
    for (Result<Entries>& run : runs) {
      if (!run) co_return run.error();
      std::ranges::move(*run, std::back_inserter(entries_));
    }
    co_return Status();
  }

  Cluster& cluster_;
  const ListOptions& options_;
  std::string from_;
  Entries& entries_;
};

}  // namespace

Task<Result<ListPage>> Lister::List(Cluster& cluster, ListOptions options, Cancellation cancel) {
  // After the dot, a token has a random number that tells it from those of other listings.
  const auto resume = DecodeBase64(options.page.substr(0, options.page.find('.')));
  if (!resume) co_return InvalidArgument("`page` is not the next_page of an earlier listing");
  const std::string top = options.prefix.substr(0, options.prefix.rfind('/') + 1);
  if (!top.empty() && !CheckPath(top.substr(0, top.size() - 1))) co_return ListPage();

  const TimePoint now = cluster.loop().Now();
  paused_.remove_if([now](const Paused& paused) { return paused.expires <= now; });
  const auto paused = std::ranges::find_if(paused_, [&options](const Paused& one) {
    return one.options.page == options.page && one.options.prefix == options.prefix &&
           one.options.delimiter == options.delimiter &&
           one.options.start_after == options.start_after;
  });
  Entries entries;
  Walk walk(cluster, options, std::max({options.prefix, options.start_after + '\0', *resume}),
            entries);
  if (paused == paused_.end()) {
    TG_AWAIT_ASSIGN(entries, walk.Fetch(top, cancel));
  } else {
    entries = std::move(paused->entries);
    paused_.erase(paused);
  }
  TG_AWAIT_ASSIGN(ListPage page, walk.Run(std::move(cancel)));
  if (entries.empty()) co_return page;

  page.next_page = fmt::format("{}.{:x}", Base64(entries.back().key), cluster.loop().Random());
  options.page = page.next_page;
  if (paused_.size() >= kMostPausedListings) paused_.pop_front();
  paused_.push_back(
      {std::move(options), cluster.loop().Now() + kPausedListingLife, std::move(entries)});
  co_return page;
}

}  // namespace tidegate::internal::goosefs
