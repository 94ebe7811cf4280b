#include "tests/commits/simulation.h"

#include <algorithm>
#include <array>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <utility>

#include "sim/dialects.h"
#include "tests/commits/writer.h"

namespace tidegate::sim {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr Duration kLastJob = 15s;
constexpr Duration kTroubleEnds = 30s;
// By then, every call that met trouble has ended.
constexpr Duration kAllQuiet = 10min;
constexpr Duration kLongestDelay = 15s;
// Just above the least that the library asks for, so that a pause can outlast it.
constexpr Duration kRetention = 4s;

ModelOptions PickStore(Dice& dice, std::uint64_t seed) {
  ModelOptions options = OptionsOfDialect(dice.Hit(0.25) ? "gcs" : "s3");
  options.seed = seed;
  if (dice.Hit(0.5)) options.clock_offset = dice.Within(20min) - 10min;
  if (dice.Hit(0.2)) options.s3.max_page_keys = options.gcs.max_page_keys = 2;
  options.s3.quirks.lists_out_of_order = dice.Hit(0.15);
  if (dice.Hit(0.5)) {
    options.limits.push_back({.per_key = true, .changes_only = true, .rate = 1, .status = 429});
  }
  return options;
}

void AddTrouble(Model& model, Dice& dice) {
  const auto add = [&](Fault fault, std::vector<Op> ops, double most) {
    fault.ops = std::move(ops);
    fault.probability = dice.Intensity(most);
    fault.until = kTroubleEnds;
    if (fault.probability > 0) model.AddFault(std::move(fault));
  };
  for (const Fault& fault : std::vector<Fault>{
           {.effect = Effect::kLoseReply},
           {.effect = Effect::kLoseRequest},
           {.effect = Effect::kApplyThenRefuse, .status = 500},
           {.effect = Effect::kApplyLate, .delay = dice.Within(300ms)},
           {.effect = Effect::kApplyLate, .delay = dice.Within(kLongestDelay)},
           {.effect = Effect::kApplyLate, .status = 504, .delay = dice.Within(kLongestDelay)},
           {.status = 429},
           {.status = 409, .code = "ConditionalRequestConflict"}}) {
    add(fault, {Op::kPut}, 0.3);
  }
  add({.status = 500}, {}, 0.08);
  add({.status = 503}, {}, 0.04);
  add({.effect = Effect::kLoseReply}, {}, 0.05);
  add({.effect = Effect::kHang}, {}, 0.01);
  for (const Effect effect : {Effect::kRefuse, Effect::kRefuseConnection}) {
    const Duration from = dice.Within(kLastJob);
    const Duration until = from + dice.Within(kLongestDelay);
    if (dice.Hit(0.15)) model.AddFault({.from = from, .until = until, .effect = effect});
  }
}

std::optional<std::string> ObjectToRemoves(std::int64_t /*version*/, std::string_view actions) {
  if (actions.find(R"({"remove")") == std::string_view::npos) return std::nullopt;
  return "it removed a file";
}

class World {
 public:
  World(std::uint64_t seed, ReadBacks read_backs)
      : dice_(seed), loop_(seed), model_(PickStore(dice_, seed)), log_(model_) {
    model_.SetHook([this, read_backs](const Call&) {
      log_.Observe();
      if (read_backs == ReadBacks::kAreBlind) HideIds();
    });
    AddTrouble(model_, dice_);
    mishaps_ = {.pause = dice_.Intensity(0.04),
                .straggle = dice_.Intensity(0.04),
                .death = dice_.Intensity(0.02),
                .longest_delay = kLongestDelay,
                .until = kTroubleEnds};
    impatience_ = dice_.Intensity(0.5);
    writers_.resize(2 + static_cast<std::size_t>(dice_.Below(3)));
    for (std::size_t place = 0; place < writers_.size(); ++place) StartWriter(place);
    PlanJobs();
    if (dice_.Hit(0.6)) At(0s, [this] { AppendAsOutsider(); });
    if (dice_.Hit(0.6)) At(kRetention, [this] { CleanUp(); });
  }

  Judgement Run() {
    while (planned_ > 0 || !calls_.empty()) {
      loop_.RunUntil([this] { return !due_.empty(); });
      const std::function<void()> act = std::move(due_.front());
      due_.pop_front();
      --planned_;
      model_.Advance({loop_.elapsed()});
      log_.Observe();
      act();
    }
    loop_.RunFor(2 * kLongestDelay);
    log_.Observe();
    return Judge(jobs_, log_);
  }

 private:
  struct OpenCall {
    const Writer* writer;
    Future<AppendResult> future;
  };

  // Runs `act` outside the loop, where it may open a client.
  void At(Duration when, std::function<void()> act) {
    ++planned_;
    loop_.timers().Add(TimePoint(when), [this, act = std::move(act)] { due_.push_back(act); });
  }
  void After(Duration wait, std::function<void()> act) {
    At(loop_.elapsed() + wait, std::move(act));
  }
  bool troubled() const { return loop_.elapsed() < kTroubleEnds; }
  std::size_t AnyWriter() { return static_cast<std::size_t>(dice_.Below(writers_.size())); }

  void StartWriter(std::size_t place) {
    Settings settings;
    if (dice_.Hit(0.3)) settings["client_max_retries"] = std::to_string(dice_.Below(3));
    writers_[place] = &processes_.emplace_back(loop_, model_, dice_, mishaps_, settings,
                                               [this] { After(0s, [this] { BuryTheDead(); }); });
  }

  void BuryTheDead() {
    for (const auto& call : calls_) {
      if (call.second.writer->dead()) call.second.future.Cancel();
    }
    for (std::size_t place = 0; place < writers_.size(); ++place) {
      if (writers_[place]->dead()) StartWriter(place);
    }
  }

  void AppendAsOutsider() {
    if (log_.head() >= 0) log_.Append(AddFile(fmt::format("outsider{}", log_.head())));
    if (troubled()) After(dice_.Within(4s), [this] { AppendAsOutsider(); });
  }

  // Removes files one by one, so that writers also meet a log that is half cleaned up.
  void CleanUp() {
    if (!troubled()) return;
    if (log_.RemoveOldest(kRetention)) return After(dice_.Within(30ms), [this] { CleanUp(); });
    After(dice_.Within(3s), [this] {
      log_.Checkpoint(kRetention);
      CleanUp();
    });
  }

  // Jobs come in bursts, so that they race between writers and share versions within one.
  void PlanJobs() {
    if (dice_.Hit(0.85)) {
      log_.Append(std::string(kCreateTable));
    } else {
      for (std::size_t place = 0; place < writers_.size(); ++place) {
        At(dice_.Within(50ms), [this, place] { Submit(NewJob(Job::Kind::kCreate), place); });
      }
    }
    for (int bursts = 1 + dice_.Below(3); bursts > 0; --bursts) {
      const Duration start = dice_.Within(dice_.Hit(0.2) ? 100ms : kLastJob);
      for (int jobs = 1 + dice_.Below(4); jobs > 0; --jobs) {
        At(start + dice_.Within(60ms), [this] { SubmitAnyJob(); });
      }
    }
    At(kAllQuiet, [this] { Submit(NewJob(Job::Kind::kAppend), AnyWriter()); });
  }

  Job& NewJob(Job::Kind kind) {
    return jobs_.emplace_back(Job{fmt::format("job{}", jobs_.size()), kind});
  }

  void SubmitAnyJob() {
    using enum Job::Kind;
    constexpr std::array kKinds = {kAppend,      kAppend, kAppend, kAppend,  kAppend,  kTransaction,
                                   kTransaction, kRemove, kRemove, kChecked, kMetadata};
    Job& job = NewJob(kKinds.at(static_cast<std::size_t>(dice_.Below(kKinds.size()))));
    job.subject = dice_.Hit(0.7) ? "a" : "b";
    job.batch = static_cast<int>(jobs_.size());
    if ((job.kind != kAppend && job.kind != kTransaction) || dice_.Hit(0.4)) {
      const int age = dice_.Hit(0.3) ? dice_.Below(5) : 0;
      job.read_version = std::max<std::int64_t>(-1, log_.head() - age);
      if (dice_.Hit(0.4)) job.id = job.name;
    }
    if (job.kind == kTransaction && dice_.Hit(0.5)) {
      After(dice_.Within(dice_.Hit(0.5) ? 100ms : kLongestDelay), [this, &job] { Repeat(job); });
    }
    Submit(job, AnyWriter());
  }

  // A second worker takes up the same batch of a stream.
  void Repeat(const Job& original) {
    Job& job = NewJob(original.kind);
    job.subject = original.subject;
    job.batch = original.batch;
    if (dice_.Hit(0.5)) job.read_version = original.read_version;
    Submit(job, AnyWriter());
  }

  void Submit(Job& job, std::size_t place) {
    AppendOptions options{.read_version = job.read_version, .id = job.id};
    if (job.kind == Job::Kind::kChecked) options.check = ObjectToRemoves;
    const bool impatient = troubled() && dice_.Hit(impatience_);
    const bool cancels = impatient && dice_.Hit(0.5);
    const Duration patience = 1ms + dice_.Within(dice_.Hit(0.7) ? 200ms : 5s);
    if (impatient && !cancels) options.timeout = patience;

    job.tries.push_back({.undisturbed = loop_.elapsed() >= kAllQuiet});
    const Writer* writer = writers_[place];
    const Future<AppendResult> future = writer->log().Append(job.Actions(), std::move(options));
    calls_.emplace(job.name, OpenCall{writer, future});
    if (cancels) After(patience, [future] { future.Cancel(); });
    future.OnDone([this, &job, writer](const Result<AppendResult>& result) {
      if (!writer->dead()) job.tries.back().result = result;
      job.tries.back().floor = log_.floor();
      After(0s, [this, &job] { FollowUp(job); });
    });
  }

  // Resumes a job whose outcome is unknown, if there is anything to resume it by.
  void FollowUp(Job& job) {
    calls_.erase(job.name);
    const Try& last = job.tries.back();
    if (!last.unknown() || last.says_cleaned_up()) return;
    if (last.undisturbed) return;
    if (last.result) {
      job.id = last.result->error().commit_id();
      job.read_version = last.result->error().read_version();
    }
    if (job.id.empty()) return;
    const Duration soon = loop_.elapsed() + dice_.Within(dice_.Hit(0.5) ? 20ms : 5s);
    At(troubled() && job.tries.size() < 4 ? soon : std::max(soon, kAllQuiet),
       [this, &job] { Submit(job, AnyWriter()); });
  }

  // The files keep their length and their actions.
  void HideIds() {
    for (auto& [key, object] : model_.bucket("bucket").objects) {
      std::string body(object.data.view());
      const std::size_t field = body.find("tidegateIds");
      if (field == std::string::npos) continue;
      body[field] = 'x';
      object.data = std::move(body);
      object.crc32c.clear();
      object.attributes.checksums.clear();
    }
  }

  Dice dice_;
  VirtualLoop loop_;
  Model model_;
  TrueLog log_;
  Mishaps mishaps_;
  double impatience_ = 0;  // The chance that a call is cancelled or has a short timeout.
  std::deque<Job> jobs_;
  std::list<Writer> processes_;
  std::vector<const Writer*> writers_;     // Those that have not been replaced.
  std::map<std::string, OpenCall> calls_;  // By job.
  std::deque<std::function<void()>> due_;
  int planned_ = 0;
};

}  // namespace

Judgement SimulateCommits(std::uint64_t seed, ReadBacks read_backs) {
  return World(seed, read_backs).Run();
}

}  // namespace tidegate::sim
