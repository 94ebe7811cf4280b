#include "host/address_book.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>
#include <optional>
#include <system_error>
#include <utility>

#include "host/threads.h"

namespace tidegate::internal {
namespace {

// A name that is in use is looked up again in the background, before its answer expires.
constexpr Duration kRefreshAfter = std::chrono::seconds(30);
constexpr Duration kExpireAfter = std::chrono::seconds(60);

// Not an IP address, and not a name that libcurl answers or rewrites by itself.
bool NeedsLookup(std::string_view name) {
  const auto is_plain = [](unsigned char c) { return c < 0x80 && c != '[' && c != '%'; };
  return name.find_first_not_of("0123456789.") != std::string_view::npos &&
         std::ranges::all_of(name, is_plain) && name != "localhost" &&
         !name.ends_with(".localhost");
}

// Blocks. Null if the name does not resolve.
std::shared_ptr<Addresses> ResolveName(const std::string& host_port) {
  const addrinfo hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string name = host_port.substr(0, host_port.find(':'));
  if (getaddrinfo(name.c_str(), nullptr, &hints, &found) != 0) return nullptr;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, &freeaddrinfo);

  auto addresses = std::make_shared<Addresses>(Addresses{.host_port = host_port});
  addresses->families.resize(2);
  for (const addrinfo* one = found; one != nullptr; one = one->ai_next) {
    std::array<char, NI_MAXHOST> digits{};
    getnameinfo(one->ai_addr, one->ai_addrlen, digits.data(), digits.size(), nullptr, 0,
                NI_NUMERICHOST);
    const std::string text = digits.data();
    // libcurl cannot be told the zone of a link-local address.
    if (text.empty() || text.find('%') != std::string::npos) return nullptr;
    addresses->families[one->ai_family == found->ai_family ? 0 : 1].push_back(
        {one->ai_family == AF_INET6 ? fmt::format("[{}]", text) : text});
  }
  if (addresses->families.back().empty()) addresses->families.pop_back();
  return addresses;
}

}  // namespace

HeaderList Route::Pick(CURL* easy) {
  if (!addresses_) return nullptr;
  ++tries_;
  picked_.clear();
  std::string line = fmt::format("+{}:", addresses_->host_port);  // With "+", the entry expires.
  for (auto& family : addresses_->families) {
    std::vector<Addresses::Address*> soundest;
    const TimePoint oldest =
        std::ranges::min_element(family, {}, &Addresses::Address::failed_at)->failed_at;
    for (Addresses::Address& address : family) {
      if (address.failed_at == oldest) soundest.push_back(&address);
    }
    Addresses::Address* const best = soundest[loop_.Random() % soundest.size()];
    line += (picked_.empty() ? "" : ",") + best->text;
    picked_.push_back(best);
  }
  HeaderList list(curl_slist_append(nullptr, line.c_str()));
  curl_easy_setopt(easy, CURLOPT_RESOLVE, list.get());
  return list;
}

bool Route::has_fallback() const {
  const auto has_more = [this](const auto& family) { return family.size() > tries_; };
  return addresses_ && std::ranges::any_of(addresses_->families, has_more);
}

void Route::MarkFailed() {
  for (Addresses::Address* address : picked_) address->failed_at = loop_.Now();
}

struct AddressBook::Entry {
  explicit Entry(Loop& loop) : answered(loop) {}

  std::shared_ptr<Addresses> addresses;
  TimePoint answered_at = TimePoint::min();
  std::optional<TimePoint> asked_at;  // While a lookup runs.
  Notifier answered;
};

// How a lookup's thread reaches the book, which it may outlive.
struct AddressBook::Mailbox {
  std::mutex mutex;
  Loop* loop = nullptr;
};

AddressBook::AddressBook(Loop& loop) : loop_(loop), mailbox_(std::make_shared<Mailbox>()) {
  mailbox_->loop = &loop;
}

AddressBook::~AddressBook() {
  const std::lock_guard lock(mailbox_->mutex);
  mailbox_->loop = nullptr;
}

Task<std::shared_ptr<Addresses>> AddressBook::Find(const Request& request, Duration patience,
                                                   Cancellation cancel) {
  const std::size_t colon = request.host.find(':');
  if (!NeedsLookup(std::string_view(request.host).substr(0, colon))) co_return nullptr;
  std::string host_port = request.host;
  if (colon == std::string::npos) host_port += request.tls ? ":443" : ":80";

  const TimePoint now = loop_.Now();
  if (!entries_.contains(host_port)) {
    std::erase_if(entries_, [now](const auto& known) {
      return !known.second->asked_at && known.second->answered_at < now - kExpireAfter;
    });
    entries_[host_port] = std::make_shared<Entry>(loop_);
  }
  const std::shared_ptr<Entry> entry = entries_[host_port];
  if (!entry->asked_at && entry->answered_at < now - kRefreshAfter) LookUp(host_port, entry);
  if (entry->answered_at < now - kExpireAfter) {
    entry->addresses = nullptr;
    if (entry->asked_at && now < *entry->asked_at + patience) {
      CancelSource limit(cancel);
      limit.CancelAfter(loop_, *entry->asked_at + patience - now);
      TG_AWAIT_VOID(entry->answered.Wait(limit.token()));
    }
  }
  co_return entry->addresses;
}

// On a thread of its own, since a lookup cannot be interrupted and must hold up no shutdown.
void AddressBook::LookUp(const std::string& host_port, const std::shared_ptr<Entry>& entry) {
  const auto look_up = [host_port, entry, mailbox = mailbox_] {
    std::shared_ptr<Addresses> addresses = ResolveName(host_port);
    const std::lock_guard lock(mailbox->mutex);
    if (mailbox->loop == nullptr) return;
    mailbox->loop->Post([entry, addresses = std::move(addresses), &loop = *mailbox->loop] {
      entry->addresses = addresses;
      entry->answered_at = loop.Now();
      entry->asked_at.reset();
      entry->answered.NotifyAll();
    });
  };
  try {
    StartThread(look_up).detach();
    entry->asked_at = loop_.Now();
  } catch (const std::system_error&) {
    entry->asked_at.reset();  // The next request tries again.
  }
}

}  // namespace tidegate::internal
