#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/buffer.h"
#include "base/checksum.h"
#include "providers/provider.h"
#include "retry/http_client.h"

namespace tidegate::internal {

struct RestCall;

// Collects one range of one revision of an object over HTTP, across attempts. A body that is cut
// short is resumed from its last byte. If the object is replaced meanwhile, the download starts
// again, so revisions are never mixed. It trusts the server to honour neither ranges nor
// conditions. A whole object is checked against the checksum that the store states.
//
// With a sink, the bytes of a long reply pass on as they arrive. There is then no starting again:
// a replacement is an error, and the checksum is the sink's to check. While the sink is full the
// attempt pauses. A pause that lasts, or keeps others waiting, ends the request, so an idle reader
// holds no connection and no slot. A new request resumes once there is room.
class Download {
 public:
  // Reads all of an object's info but its key and size from a reply's headers.
  using InfoReader = std::function<ObjectInfo(const Headers&)>;

  // What one attempt asks for.
  struct Ask {
    std::string range;  // The Range header, or empty.
    Condition condition;
  };

  // Takes the reply of one attempt, unless another that runs beside it is answered first.
  class Receiver final : public BodySink {
   public:
    // `judge` is the provider's. `download` and `attempt` outlive this.
    Receiver(Download& download, const Attempt& attempt, ReplyJudge judge);

    Ask ask() const;
    bool OnHeaders(const Response& response) override;
    bool OnData(std::string_view data) override;
    bool full() const override { return download_.streaming_ && download_.sink_->full(); }
    Task<bool> WaitForRoom() override;
    // The attempt's outcome, once its reply has ended.
    Outcome Judge(const Response& response);
    // Whether the download has got further than ever before.
    bool advanced() const { return download_.received_ > furthest_; }

   private:
    // Whether another attempt has restarted the download.
    bool outdated() const { return pass_ != download_.pass_; }
    bool Refuse(Outcome outcome);
    bool Locate(const Response& response, std::optional<std::uint64_t>& size);

    Download& download_;
    const Attempt& attempt_;
    ReplyJudge judge_;
    std::uint64_t furthest_;  // Of the attempts before this one.
    std::uint64_t skipped_;   // The bytes that it does not ask for, since it resumes.
    int pass_;                // The download's pass that it adds to.
    Span body_;               // The part of the object that the reply has yet to bring.
    const Response* head_ = nullptr;
    std::optional<Outcome> cut_off_;  // Set if this has ended the transfer.
  };

  Download(Range range, Condition condition, InfoReader read_info);

  // Says whether a reply whose body has that start is sure to be the object.
  using Vouch = std::function<bool(const Response&, std::string_view start)>;
  // `sink` may be null. A reply that `vouch` declines is collected whole.
  void StreamTo(ReadSink* sink, Vouch vouch = {});

  // Does the work of Provider::Get: `send` gets `call`, a GET of the object, with this download in
  // it. HTTP cannot give an empty range, so for one that is empty, or past the object's end,
  // `provider` is asked for the object's info instead. `call` outlives the task.
  Task<Result<GetResult>> Run(Provider& provider, const RestCall& call,
                              std::function<Task<Status>(RestCall)> send, Cancellation cancel);

  // Whether the sink has been started.
  bool streaming() const { return streaming_; }
  // The bytes so far, unless it is streaming. Valid until the next call.
  std::string_view received() const { return data_.view(); }

 private:
  bool CanResume() const;
  bool Continues(const ObjectInfo& info, std::optional<std::uint64_t> size) const;
  void Begin(ObjectInfo info, std::optional<std::uint64_t> size);
  void Append(std::string_view piece, const Response& head);
  Outcome Verify();
  Outcome LoseRevision();
  void Restart();
  GetResult Take();

  Range range_;
  Condition condition_;
  InfoReader read_info_;
  ReadSink* sink_ = nullptr;
  Vouch vouch_;
  bool may_stream_ = false;  // This pass is to be vouched for once its first bytes are in.
  bool streaming_ = false;

  int pass_ = 0;                    // Counts the restarts.
  std::optional<ObjectInfo> info_;  // Of the revision that this pass reads.
  std::optional<Span> wanted_;      // Unset while the object's size is unknown.
  std::uint64_t received_ = 0;
  std::uint64_t furthest_ = 0;  // Of the passes before this one.
  Buffer data_;
  ChecksumCheck check_;
  bool was_damaged_ = false;
};

}  // namespace tidegate::internal
