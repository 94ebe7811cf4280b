#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/buffer.h"
#include "base/checksum.h"
#include "base/range.h"
#include "http/transport.h"
#include "retry/request_loop.h"
#include "tidegate/object.h"

namespace tidegate::internal {

// Collects one range of one revision of an object over HTTP, across attempts. A body that is cut
// short is resumed from its last byte. If the object is replaced meanwhile, the download starts
// again, so revisions are never mixed. It trusts the server to honour neither ranges nor
// conditions. A whole object is checked against the checksum that the store states.
class Download : public BodySink {
 public:
  // Reads all of an object's info but its key and size from a reply's headers.
  using InfoReader = std::function<ObjectInfo(const Headers&)>;

  // `range` is not empty.
  Download(Range range, Condition condition, InfoReader read_info);

  // What to ask for.
  struct Ask {
    std::string range;  // The Range header, or empty.
    Condition condition;
  };
  Ask StartAttempt(Attempt attempt);

  bool OnHeaders(const Response& response) override;
  bool OnData(std::string_view data) override;

  // The attempt's outcome, given what its status says.
  Outcome Judge(Outcome by_status);
  // Whether this attempt got further than any before it.
  bool advanced() const { return data_.size() > furthest_; }
  // The bytes so far. Valid until the next call.
  std::string_view received() const { return data_.view(); }
  // Once an attempt has been judged ok.
  GetResult Take();

 private:
  bool Refuse(Verdict verdict, const Error& error);
  bool Begin(ObjectInfo info);
  bool Locate(const Response& response, std::optional<std::uint64_t>& size);
  Outcome Verify();
  void Restart();

  Range range_;
  Condition condition_;
  InfoReader read_info_;

  std::optional<ObjectInfo> info_;  // Of the revision that `data_` belongs to.
  std::optional<Span> wanted_;      // Unset while the object's size is unknown.
  Buffer data_;
  std::size_t furthest_ = 0;
  ChecksumCheck check_;
  bool was_damaged_ = false;

  Attempt attempt_;
  bool resuming_ = false;
  Span body_;  // The part of the object that this reply has yet to bring.
  std::optional<Outcome> refusal_;
};

}  // namespace tidegate::internal
