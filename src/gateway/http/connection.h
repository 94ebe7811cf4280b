#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "gateway/http/peers.h"
#include "gateway/http/request_parser.h"
#include "gateway/http/socket.h"

namespace tidegate::gateway {

// One caller's connection: its HTTP/1.1 requests and their replies, one at a time.
class Connection {
 public:
  // `scratch` is for reading, and is shared by all connections.
  Connection(internal::RealLoop& loop, internal::Descriptor descriptor, SSL_CTX* tls,
             std::span<char> scratch);

  const std::shared_ptr<Peer>& peer() const { return peer_; }
  const Cancellation& hung_up() const { return socket_.hung_up(); }

  // False if the caller sends no further request. An error is one to answer.
  Task<Result<bool>> ReadHead();
  const RequestHead& head() const { return parser_->head(); }
  const std::string& request_id() const { return request_id_; }
  bool body_ended() const { return parser_->done(); }
  // Gives `sink` the body bytes among the next `most` that come. If there are none by `deadline`,
  // the result is Code::kTimeout.
  Task<Status> ReadBody(const Sink& sink, std::size_t most, TimePoint deadline);

  // Queues the head of the reply. With no `size`, the body goes in chunks, through QueueChunk.
  void BeginReply(int status, const Headers& headers, std::optional<std::uint64_t> size);
  bool replying() const { return status_ != 0; }
  // These two are of the reply that has begun.
  int status() const { return status_; }
  bool sends_chunks() const { return sends_chunks_; }
  // Sends it at once if that takes no waiting. An empty one ends the body.
  void QueueChunk(std::string_view text);
  // Sends what is queued and then `data`, as far as that takes no waiting. It says how much of
  // `data` has gone.
  Result<std::size_t> TrySend(std::string_view data);
  // Sends what is queued, and `data`. It says how much of `data` has gone, which is all of it
  // unless `pause` is cancelled.
  Task<Result<std::size_t>> Send(std::string_view data, Cancellation pause = {});
  // Waits until the caller has read enough for Send to get further.
  Task<Status> AwaitRoom(Cancellation pause = {});
  // Says whether another request may follow.
  Task<bool> EndReply();

  // Lets the request under way be the last, or closes at once if there is none.
  void CloseWhenIdle();
  // Cuts the connection, so that the caller cannot take half a reply for a whole one.
  void Abort() { socket_.Abort(); }
  bool waits_for_caller() const { return socket_.waits_for_peer(); }
  // When it last ended a request or moved a good part of a body, or else was opened.
  TimePoint last_served() const { return last_served_; }

 private:
  Task<Result<std::string_view>> Receive(std::size_t most, TimePoint deadline);

  Loop& loop_;
  Socket socket_;
  std::shared_ptr<Peer> peer_;
  std::span<char> scratch_;
  std::string unread_;  // Received, and not yet parsed.
  std::optional<RequestParser> parser_;
  std::string request_id_;
  TimePoint last_served_;
  bool idle_ = true;
  bool owes_continue_ = false;
  int status_ = 0;
  bool sends_chunks_ = false;
  bool closing_ = false;
};

}  // namespace tidegate::gateway
