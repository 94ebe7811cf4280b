#pragma once

#include <optional>
#include <string_view>

#include "http/transport.h"
#include "retry/outcome.h"

namespace tidegate::internal {

// Gets the stored bytes, and their size, for one GET or HEAD of an object.
//
// R2 and GCS unpack an object that is stored as gzip, unless the client accepts gzip. But R2 packs
// other objects for a client that does, and drops their length (rclone's issue 8137). So gzip is
// accepted only after a reply that looks unpacked. If the next looks packed on the way, the first
// was right, and is asked for again.
class EncodingNegotiation : public BodySink {
 public:
  // `sink`, which is null for a HEAD, gets only a reply that will do. `ignores_ranges` is what the
  // store has shown so far, and outlives this.
  EncodingNegotiation(BodySink* sink, bool& ignores_ranges)
      : sink_(sink), ignores_ranges_(ignores_ranges) {}

  // Call it after signing: Google's front end rewrites the header, which would break a signature.
  void StartAttempt(Request& request);
  // For a success: the outcome that has the request sent again, unless the reply will do.
  std::optional<Outcome> Judge(const Response& response);

  bool OnHeaders(const Response& response) override;
  bool OnData(std::string_view data) override { return sink_->OnData(data); }

 private:
  enum class Step { kFirst, kAcceptingGzip, kKnownPlain };

  bool WillDo(const Response& response);

  BodySink* sink_;
  bool& ignores_ranges_;
  Step step_ = Step::kFirst;
  bool ranged_ = false;
  bool first_was_weak_ = false;  // The ETag of the reply that looked unpacked.
  bool has_taken_reply_ = false;
  bool refused_ = false;  // This attempt's reply.
};

}  // namespace tidegate::internal
