#include "sim/model.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "sim/codec.h"
#include "sim/dialects.h"
#include "sim/goosefs/cluster.h"

namespace tidegate::sim {
namespace {

Refusal RefusalOf(const Limit& limit) { return {limit.status, limit.code, limit.message}; }

// States the body's length, and drops a body that HTTP does not allow.
void Frame(const Call& call, Answer& answer) {
  const bool bodiless = answer.status == 204 || answer.status == 304;
  if (!bodiless && !answer.headers.Find("content-length")) {
    answer.headers.Set("content-length", std::to_string(answer.body.size()));
  }
  if (bodiless || call.request.method == "HEAD") answer.body = {};
}

// What a fault does to a reply that has been made and framed.
void Spoil(const Fault& fault, Delivery& delivery) {
  if (fault.effect != Effect::kApplyLate) delivery.delay = fault.delay;
  if (!delivery.answer) return;
  Answer& answer = *delivery.answer;
  for (const auto& [name, value] : fault.headers) answer.headers.Set(name, value);
  if (fault.effect == Effect::kSlowDownload) delivery.bytes_per_second = fault.bytes_per_second;
  const bool cuts = fault.effect == Effect::kCutBody || fault.effect == Effect::kHangInBody;
  if (cuts && answer.body.size() > fault.bytes) {
    answer.body = answer.body.Slice(0, fault.bytes);
    delivery.end = fault.effect == Effect::kCutBody ? Delivery::End::kClose : Delivery::End::kHang;
  }
}

}  // namespace

Model::Model(ModelOptions options)
    : options_(std::move(options)),
      faults_(options_.seed),
      dialect_(FindDialect(options_.dialect).value()->make(buckets_, options_)) {
  Advance({});
  for (const std::string& name : options_.buckets) bucket(name);
  for (const Limit& limit : options_.limits) AddLimit(limit);
}

goosefs::Cluster& Model::goosefs() { return dynamic_cast<goosefs::Cluster&>(*dialect_); }

bool Model::is_goosefs() const {
  return dynamic_cast<const goosefs::Cluster*>(dialect_.get()) != nullptr;
}

Bucket& Model::bucket(std::string_view name) {
  return buckets_.try_emplace(std::string(name), Bucket{.created = now_.wall}).first->second;
}

const StoredObject& Model::Put(std::string_view bucket, std::string key, Bytes data,
                               Attributes attributes) {
  return this->bucket(bucket).objects[std::move(key)] =
             MakeObject(std::move(data), now_.wall, std::move(attributes));
}

const StoredObject* Model::Find(std::string_view bucket, std::string_view key) const {
  const auto found = buckets_.find(bucket);
  return found == buckets_.end() ? nullptr : found->second.Find(key);
}

std::optional<std::string> Model::Read(std::string_view bucket, std::string_view key) const {
  const StoredObject* object = Find(bucket, key);
  if (object == nullptr) return std::nullopt;
  return std::string(object->data.view());
}

std::vector<std::string> Model::Keys(std::string_view bucket) const {
  std::vector<std::string> keys;
  if (const auto found = buckets_.find(bucket); found != buckets_.end()) {
    for (const auto& entry : found->second.objects) keys.push_back(entry.first);
  }
  return keys;
}

Counts Model::counts() const {
  Counts total;
  for (const Counts& counts : counts_) {
    total.requests += counts.requests;
    total.served += counts.served;
    total.throttled += counts.throttled;
    total.faulted += counts.faulted;
  }
  return total;
}

std::vector<LogEntry> Model::log(Op op) const {
  std::vector<LogEntry> entries;
  std::copy_if(log_.begin(), log_.end(), std::back_inserter(entries),
               [op](const LogEntry& entry) { return entry.call.op == op; });
  return entries;
}

void Model::ResetRecords() {
  counts_ = {};
  peak_in_flight_ = in_flight_;
  log_.clear();
}

Model::InFlight::InFlight(Model& model) : model_(model) {
  model.peak_in_flight_ = std::max(model.peak_in_flight_, ++model.in_flight_);
}

void Model::Advance(const Moment& now) { now_ = {now.elapsed, now.wall + options_.clock_offset}; }

Exchange Model::Receive(WireRequest request, const Moment& now) {
  Advance(now);
  Exchange exchange{dialect_->Read(std::move(request))};
  exchange.fault = faults_.Pick(exchange.call, now.elapsed);
  Counts& counts = CountsOf(exchange.call);
  ++counts.requests;
  if (exchange.fault) ++counts.faulted;
  return exchange;
}

Delivery Model::Respond(const Exchange& exchange, const Moment& now) {
  Advance(now);
  if (hook_ && !exchange.never_connects()) {
    const auto hook = hook_;  // A copy, since the hook may replace itself.
    hook(exchange.call);
  }
  Delivery delivery = exchange.fault ? Disturb(exchange) : Delivery{Apply(exchange)};
  if (delivery.answer) Frame(exchange.call, *delivery.answer);
  if (exchange.fault) Spoil(*exchange.fault, delivery);
  if (options_.keep_log) Record(exchange.call, delivery.answer ? delivery.answer->status : 0);
  return delivery;
}

void Model::ApplyLate(const Exchange& exchange, const Moment& now) {
  Advance(now);
  Apply(exchange);
}

Delivery Model::Disturb(const Exchange& exchange) {
  const Fault& fault = *exchange.fault;
  switch (fault.effect) {
    case Effect::kApplyThenRefuse:
      Apply(exchange);
      [[fallthrough]];
    case Effect::kRefuse:
      return {RefuseFor(exchange.call, fault)};
    case Effect::kLoseReply:
      Apply(exchange);
      [[fallthrough]];
    case Effect::kLoseRequest:
    case Effect::kRefuseConnection:
      return {.end = Delivery::End::kClose};
    case Effect::kApplyLate:
      if (fault.status == 0) return {.end = Delivery::End::kClose};
      return {RefuseFor(exchange.call, fault)};
    case Effect::kHang:
    case Effect::kConnectTimeout:
      return {.end = Delivery::End::kHang};
    case Effect::kCorruptUpload:
      return {ApplyCorrupted(exchange)};
    case Effect::kKeyError:
      return {exchange.call.op == Op::kDelete ? RefuseFor(exchange.call, fault) : Apply(exchange)};
    default:
      return {Apply(exchange)};
  }
}

Answer Model::Apply(const Exchange& exchange) {
  const Call& call = exchange.call;
  if (auto refusal = dialect_->Authenticate(call, now_.wall)) return *std::move(refusal);
  if (!call.keys.empty()) return ApplyBatch(exchange);
  if (const Limit* limit = limiter_.Take(ClassOf(call.op), call.bucket, call.key, now_.elapsed,
                                         ChangesAnObject(call.op))) {
    ++CountsOf(call).throttled;
    return RefuseFor(call, *limit);
  }
  ++CountsOf(call).served;
  return dialect_->Serve(call, {exchange.fault.get()}, now_.wall);
}

Answer Model::ApplyBatch(const Exchange& exchange) {
  const Call& call = exchange.call;
  Interference interference{exchange.fault.get()};
  bool served = false;
  bool throttled = false;
  for (const std::string& key : call.keys) {
    std::optional<Refusal>& refusal = interference.refused_keys.emplace_back();
    if (exchange.Has(Effect::kKeyError) && exchange.fault->MatchesKey(key)) {
      refusal = exchange.fault->refusal();
    } else if (const Limit* limit =
                   limiter_.Take(ClassOf(call.op), call.bucket, key, now_.elapsed)) {
      refusal = RefusalOf(*limit);
      throttled = true;
    } else {
      served = true;
    }
  }
  if (served) ++CountsOf(call).served;
  if (throttled) ++CountsOf(call).throttled;
  return dialect_->Serve(call, interference, now_.wall);
}

Answer Model::ApplyCorrupted(Exchange exchange) {
  std::string body(exchange.call.request.body.view());
  if (!body.empty()) body[dialect_->MiddleOfPayload(exchange.call)] ^= 1;
  exchange.call.request.body = std::move(body);
  return Apply(exchange);
}

Answer Model::RefuseFor(const Call& call, const Fault& fault) {
  Answer answer = dialect_->RefuseCall(call, fault.refusal(), now_.wall);
  if (fault.body) answer.body = *fault.body;
  return answer;
}

Answer Model::RefuseFor(const Call& call, const Limit& limit) {
  Answer answer = dialect_->RefuseCall(call, RefusalOf(limit), now_.wall);
  if (limit.retry_after) answer.headers.Set("retry-after", std::to_string(*limit.retry_after));
  return answer;
}

void Model::Record(const Call& call, int status) {
  const std::string_view body = call.request.body.view();
  log_.push_back({now_.elapsed, call, body.size(), codec::ToHex(codec::Sha256(body)), status});
  log_.back().call.request.body = {};
}

}  // namespace tidegate::sim
