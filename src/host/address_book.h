#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "async/wait.h"
#include "host/curl_options.h"

namespace tidegate::internal {

// The addresses of a host, from one lookup.
struct Addresses {
  struct Address {
    std::string text;
    TimePoint failed_at = TimePoint::min();
  };
  std::string host_port;
  std::vector<std::vector<Address>> families;  // IPv4 and IPv6, in the resolver's order.
};

// The choice of addresses for one request. libcurl would always connect to a name's first address,
// so it is shown just one of each family, picked at random. That spreads new connections, and
// leaves reuse and the certificate's check to go by name.
class Route {
 public:
  // With null, the choice is left to libcurl.
  Route(Loop& loop, std::shared_ptr<Addresses> addresses)
      : loop_(loop), addresses_(std::move(addresses)) {}

  // Picks for the next try, among those that failed longest ago. The list that it returns must
  // outlive the transfer.
  [[nodiscard]] HeaderList Pick(CURL* easy);
  // Whether there are addresses that this request has not tried.
  bool has_fallback() const;
  // No connection came of the last pick. All requests avoid it until the next lookup.
  void MarkFailed();

 private:
  Loop& loop_;
  std::shared_ptr<Addresses> addresses_;
  std::vector<Addresses::Address*> picked_;
  std::size_t tries_ = 0;
};

// Looks up host names and keeps the answers, since libcurl does not tell its own. It only advises:
// where it has no answer, libcurl resolves the name and reports any failure. For the loop's thread.
class AddressBook {
 public:
  explicit AddressBook(Loop& loop);
  AddressBook(const AddressBook&) = delete;
  AddressBook& operator=(const AddressBook&) = delete;
  // Does not wait for the lookups that are under way.
  ~AddressBook();

  // Null for an IP address, a name that does not resolve, and once the lookup has taken `patience`.
  Task<std::shared_ptr<Addresses>> Find(const Request& request, Duration patience,
                                        Cancellation cancel);

 private:
  struct Entry;
  struct Mailbox;

  void LookUp(const std::string& host_port, const std::shared_ptr<Entry>& entry);

  Loop& loop_;
  std::shared_ptr<Mailbox> mailbox_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
};

}  // namespace tidegate::internal
