#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/azure/options.h"
#include "sim/call.h"
#include "sim/dialect.h"
#include "sim/faults.h"
#include "sim/gcs/options.h"
#include "sim/goosefs/options.h"
#include "sim/huggingface/options.h"
#include "sim/limits.h"
#include "sim/objects.h"
#include "sim/s3/options.h"

namespace tidegate::sim {

namespace goosefs {
class Cluster;
}

// OptionsOfDialect, in sim/dialects.h, gives those of each provider.
struct ModelOptions {
  std::string dialect = "s3";
  std::vector<std::string> buckets = {"bucket"};  // Exist from the start.
  std::uint64_t seed = 1;
  bool keep_log = false;
  Duration clock_offset{};    // How far the store's wall clock is ahead of its front's.
  std::vector<Limit> limits;  // The store's own, in force from the start.
  S3Options s3;
  HubOptions hub;
  GcsOptions gcs;
  AzureOptions azure;
  GooseFsOptions goosefs;
};

// A request may count under several heads: one whose reply is lost is served and faulted.
struct Counts {
  std::int64_t requests = 0;
  std::int64_t served = 0;     // Got past faults, signatures and limits; a 404 or 412 counts.
  std::int64_t throttled = 0;  // Refused by a limit; for a batch delete, in any of its keys.
  std::int64_t faulted = 0;
};

struct LogEntry {
  Duration time{};  // As Moment::elapsed.
  Call call;        // With no body: the operation, bucket, key, query, headers and host.
  std::uint64_t body_size = 0;
  std::string body_sha256;  // In hexadecimal.
  int status = 0;           // Zero if no reply was sent.
};

// A request on its way through the store.
struct Exchange {
  Call call;
  std::shared_ptr<const Fault> fault;  // Null for most.

  bool Has(Effect effect) const { return fault && fault->effect == effect; }
  bool never_connects() const {
    return Has(Effect::kRefuseConnection) || Has(Effect::kConnectTimeout);
  }
};

// What a front has to put on the wire.
struct Delivery {
  enum class End { kComplete, kClose, kHang };

  std::optional<Answer> answer;  // Its body may be shorter than its Content-Length.
  End end = End::kComplete;      // What follows the answer, or stands in its place.
  Duration delay{};              // Before either.
  double bytes_per_second = 0;   // Of the answer's body. Zero means at once.
};

// An object store in memory, with rate limits and scripted faults. It has no clock and no thread:
// a front (ModelTransport or ModelServer) brings the requests and the time. Not thread-safe.
//
//   VirtualLoop loop;
//   Model model;  // Has the bucket "bucket", and takes any host name and any credentials.
//   ModelTransport transport(loop, model);
//   model.AddFault({.ops = {Op::kPut}, .times = 1, .effect = Effect::kLoseReply});
//   ...
//   EXPECT_EQ(model.Read("bucket", "key"), "data");
//   EXPECT_EQ(model.counts(Op::kPut).served, 1);
class Model {
 public:
  explicit Model(ModelOptions options = {});
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  // Changes hold from the next request on; `dialect`, `buckets` and `seed` are read only at the
  // start.
  ModelOptions& options() { return options_; }
  Quirks& quirks() { return options_.s3.quirks; }
  // The masters and workers, declared in sim/goosefs/cluster.h. Throws in any other dialect.
  goosefs::Cluster& goosefs();
  bool is_goosefs() const;

  void AddLimit(Limit limit) { limiter_.Add(std::move(limit)); }
  void ClearLimits() { limiter_.Clear(); }
  const Limiter& limiter() const { return limiter_; }
  void AddFault(Fault fault) { faults_.Add(std::move(fault)); }
  void ClearFaults() { faults_.Clear(); }

  // Runs `hook` for each request that has arrived whole: after its fault is picked, and before
  // anything else. It may change the model, and replace or clear itself.
  void SetHook(std::function<void(const Call&)> hook) { hook_ = std::move(hook); }

  // Direct access, which no limit, fault, counter or log sees.
  Bucket& bucket(std::string_view name);  // Creates it if it is missing, as does Put.
  Buckets& buckets() { return buckets_; }
  const StoredObject& Put(std::string_view bucket, std::string key, Bytes data,
                          Attributes attributes = {});
  const StoredObject* Find(std::string_view bucket, std::string_view key) const;
  std::optional<std::string> Read(std::string_view bucket, std::string_view key) const;
  std::vector<std::string> Keys(std::string_view bucket) const;

  Counts counts() const;
  Counts counts(Op op) const { return counts_.at(static_cast<std::size_t>(op)); }
  int peak_in_flight() const { return peak_in_flight_; }
  // With `keep_log`, the requests that arrived whole or were refused a connection, in order.
  const std::vector<LogEntry>& log() const { return log_; }
  std::vector<LogEntry> log(Op op) const;
  // Forgets the counts, the peak and the log.
  void ResetRecords();
  // The latest time that a front has given.
  const Moment& now() const { return now_; }

  // For fronts. Each request gets Receive when its head has arrived, then Respond when its body
  // has, or at once if it never connects. After a kApplyLate fault's delay it gets
  // ApplyLate. Time never goes back.
  void Advance(const Moment& now);
  Exchange Receive(WireRequest request, const Moment& now);
  Delivery Respond(const Exchange& exchange, const Moment& now);
  void ApplyLate(const Exchange& exchange, const Moment& now);
  Outage OutageAt(Duration now) const { return faults_.OutageAt(now); }

  // Counts a request as in flight while it lives.
  class InFlight {
   public:
    explicit InFlight(Model& model);
    InFlight(const InFlight&) = delete;
    InFlight& operator=(const InFlight&) = delete;
    ~InFlight() { --model_.in_flight_; }

   private:
    Model& model_;
  };

 private:
  Counts& CountsOf(const Call& call) { return counts_.at(static_cast<std::size_t>(call.op)); }
  Delivery Disturb(const Exchange& exchange);
  Answer Apply(const Exchange& exchange);
  Answer ApplyBatch(const Exchange& exchange);
  Answer ApplyCorrupted(Exchange exchange);
  Answer RefuseFor(const Call& call, const Fault& fault);
  Answer RefuseFor(const Call& call, const Limit& limit);
  void Record(const Call& call, int status);

  ModelOptions options_;
  Buckets buckets_;
  Limiter limiter_;
  FaultScript faults_;
  std::unique_ptr<Dialect> dialect_;
  std::function<void(const Call&)> hook_;
  Moment now_;

  std::array<Counts, kOpNames.size()> counts_{};
  int in_flight_ = 0;
  int peak_in_flight_ = 0;
  std::vector<LogEntry> log_;
};

}  // namespace tidegate::sim
