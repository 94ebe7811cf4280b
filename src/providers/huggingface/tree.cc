#include "providers/huggingface/tree.h"

#include <algorithm>
#include <utility>

#include "base/checksum.h"
#include "base/hash.h"
#include "providers/local_listing.h"

namespace tidegate::internal::hub {
namespace {

using Kind = JsonValue::Kind;

constexpr std::size_t kMostPathsAsked = 500;
constexpr std::size_t kMostListingsKept = 4;

Status AddEntries(const JsonValue& array, Entries& entries) {
  for (const JsonValue& item : array.children) {
    const bool folder = item["type"].text == "directory";
    if (!folder && item["type"].text != "file") continue;
    const JsonValue& stored = item["lfs"].kind == Kind::kObject ? item["lfs"] : item;
    const auto size = ParseUnsigned(stored["size"].text);
    if (item["path"].text.empty() || (!folder && !size)) {
      return Error(Code::kFailed, "the Hub listed a file without its path or size");
    }
    entries[item["path"].text] = {folder, size.value_or(0), stored["oid"].text};
  }
  return {};
}

// Shows each page to `take`, until that gives false or there are no more.
Task<Status> ReadPages(Session& session, RestCall call,
                       std::function<Result<bool>(const JsonValue&)> take, Cancellation cancel) {
  std::set<std::string> followed;
  while (true) {
    TG_AWAIT_ASSIGN(const JsonReply page, session.Ask(call, Kind::kArray, cancel));
    TG_CO_ASSIGN(const bool more, take(page.body));
    const std::string_view next = NextLink(page.headers);
    if (!more || next.empty()) co_return Status();
    if (!followed.insert(Sha256(next)).second) {
      co_return Error(Code::kFailed,
                      "the store repeated a page token, so the listing would not end");
    }
    TG_CO_ASSIGN(call.request, session.address().Named(next));
  }
}

// A path with such a part cannot exist, and a server might tidy it into another.
bool CanBeFolder(std::string_view path) {
  const auto parts = Split(path, '/');
  return IsUtf8(path) && std::none_of(parts.begin(), parts.end(), [](std::string_view part) {
           return part.empty() || part == "." || part == "..";
         });
}

// All files that start with `prefix`. With `one_level`, a subfolder stands for its files, with a
// slash after its name.
Task<Result<Entries>> FetchTree(Session& session, std::string prefix, bool one_level,
                                Cancellation cancel) {
  const Address& address = session.address();
  RestCall call =
      MakeCall("list", prefix, RequestClass::kList, address.Api("tree", address.revision));
  if (const std::size_t slash = prefix.rfind('/'); slash != std::string::npos) {
    if (!CanBeFolder(prefix.substr(0, slash))) co_return Entries();
    call.request.path += '/' + PercentEncodePath(prefix.substr(0, slash));
  }
  if (!one_level) call.request.query.emplace_back("recursive", "true");

  Entries found;
  bool begun = false;
  const auto take = [&](const JsonValue& page) -> Result<bool> {
    begun = true;
    Entries entries;
    TG_CHECK(AddEntries(page, entries));
    for (auto& [path, entry] : entries) {
      if (!path.starts_with(prefix) || (entry.folder && !one_level)) continue;
      found[entry.folder ? path + '/' : path] = std::move(entry);
    }
    return true;
  };
  TG_AWAIT(const Status read, ReadPages(session, std::move(call), take, std::move(cancel)));
  if (!read && (begun || read.error().code() != Code::kNotFound)) co_return read.error();
  co_return found;
}

}  // namespace

std::string ChecksumOfRevision(std::string_view revision, std::uint64_t size) {
  return IsLfsRevision(revision) ? ChecksumOfHex("sha256", revision)
                                 : ChecksumOfGitBlob(revision, size);
}

Task<Result<Snapshot>> LookAt(Session& session, std::set<std::string> paths, Cancellation cancel) {
  const Address& address = session.address();
  RestCall call = MakeCall("find the newest commit of", "", RequestClass::kList,
                           address.Api("revision", address.revision));
  call.request.query.emplace_back("expand", "sha");
  TG_AWAIT_ASSIGN(const JsonReply head, session.Ask(std::move(call), Kind::kObject, cancel));
  Snapshot snapshot{head.body["sha"].text};
  if (snapshot.commit.empty()) co_return Error(Code::kFailed, "the Hub named no commit");

  for (auto next = paths.begin(); next != paths.end();) {
    std::string names;
    for (std::size_t count = 0; count < kMostPathsAsked && next != paths.end(); ++count) {
      names += (count == 0 ? "" : ",") + QuoteJson(*next++);
    }
    Request request = Post(address.Api("paths-info", snapshot.commit), "application/json",
                           fmt::format(R"({{"paths":[{}],"expand":false}})", names));
    TG_AWAIT_ASSIGN(const JsonReply found,
                    session.Ask(MakeCall("look into", "", RequestClass::kList, std::move(request)),
                                Kind::kArray, cancel));
    TG_CO_CHECK(AddEntries(found.body, snapshot.entries));
  }
  co_return snapshot;
}

Task<Result<ReadBack>> FindCommit(Session& session, std::string base, std::string mark,
                                  Cancellation cancel) {
  const Address& address = session.address();
  RestCall call = MakeCall("read the history of", "", RequestClass::kList,
                           address.Api("commits", address.revision));
  call.admission.urgent = true;
  std::optional<bool> found;
  const auto take = [&](const JsonValue& page) -> Result<bool> {
    for (const JsonValue& commit : page.children) {
      if (commit["id"].text == base) found = false;
      if (commit["message"].text.find(mark) != std::string::npos) found = true;
      if (found) return false;
    }
    return true;
  };
  TG_AWAIT_CHECK(ReadPages(session, std::move(call), take, std::move(cancel)));
  if (!found) co_return Error(Code::kFailed, "the branch's history was rewritten");
  co_return ReadBack{.landed = *found};
}

// A page token is the key to go on from, a dot, and an id that names what is kept.
Task<Result<ListPage>> Lister::List(Session& session, ListOptions options, Cancellation cancel) {
  const bool one_level = options.delimiter == "/";
  const auto name = [&](const std::string& token) {
    return fmt::format("{} {} {}", token, one_level, options.prefix);
  };
  std::shared_ptr<const Entries> entries;
  const auto kept = std::find_if(kept_.begin(), kept_.end(),
                                 [&](const Kept& one) { return one.name == name(options.page); });
  if (kept != kept_.end()) {
    entries = kept->entries;
    kept_.erase(kept);
  } else {
    TG_AWAIT_ASSIGN(Entries fetched, FetchTree(session, options.prefix, one_level, cancel));
    entries = std::make_shared<const Entries>(std::move(fetched));
  }
  options.page = options.page.substr(0, options.page.find('.'));
  const SeekObject seek = [&](const std::string& from) -> Result<std::optional<ObjectInfo>> {
    const auto next = entries->lower_bound(from);
    if (next == entries->end()) return std::optional<ObjectInfo>();
    const Entry& entry = next->second;
    return std::optional<ObjectInfo>({.key = next->first,
                                      .size = entry.size,
                                      .revision = entry.revision,
                                      .checksum = ChecksumOfRevision(entry.revision, entry.size)});
  };
  TG_CO_ASSIGN(ListPage page, MakeListPage(options, seek));
  if (page.next_page.empty()) co_return page;
  page.next_page += '.' + session.loop().RandomId();
  if (kept_.size() == kMostListingsKept) kept_.pop_front();
  kept_.push_back({name(page.next_page), std::move(entries)});
  co_return page;
}

}  // namespace tidegate::internal::hub
