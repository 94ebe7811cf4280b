#include "providers/memory/memory_provider.h"

#include <map>
#include <utility>

#include "providers/local_listing.h"

namespace tidegate::internal {
namespace {

Error NoSuchObject() { return {Code::kNotFound, "the object does not exist"}; }
Error NoSuchUpload() { return {Code::kFailed, "the upload is no longer open"}; }

// No call suspends, so each is atomic on the loop's thread.
class MemoryProvider : public Provider {
 public:
  MemoryProvider(Loop& loop, ProviderTraits traits) : loop_(loop), traits_(traits) {
    traits_.content_headers = kContentHeaderNames;
    traits_.persistent = false;
  }

  const ProviderTraits& traits() const override { return traits_; }
  Status CheckKey(std::string_view /*key*/) const override { return {}; }

  Task<Result<GetResult>> Get(std::string key, Range range, Condition condition,
                              Cancellation cancel, ReadSink* /*sink*/) override {
    TG_CO_CHECK(cancel.Check());
    co_return Read(key, range, condition);
  }

  Task<Result<ObjectInfo>> Head(std::string key, bool /*urgent*/, Cancellation cancel) override {
    TG_CO_CHECK(cancel.Check());
    TG_CO_ASSIGN(GetResult object, Read(key, {}, {}));
    co_return std::move(object.info);
  }

  Task<Result<ListPage>> List(ListOptions options, Cancellation cancel) override {
    TG_CO_CHECK(cancel.Check());
    co_return MakeListPage(options, [this](const std::string& from) { return Seek(from); });
  }

  Task<Result<PutResult>> Put(WriteTarget target, Bytes data, Settle /*settle*/,
                              Cancellation cancel) override {
    TG_CO_CHECK(cancel.Check());
    // A copy, so that a slice does not keep the caller's whole buffer alive.
    co_return Write(std::move(target), Bytes(data.view()));
  }

  Task<Result<PutResult>> Copy(std::string from, WriteTarget to, Cancellation cancel) override {
    TG_CO_CHECK(cancel.Check());
    TG_CO_ASSIGN(const GetResult source, Read(from, {}, {}));
    co_return Write({std::move(to.key),
                     {},
                     source.info.content_type,
                     source.info.metadata,
                     source.info.content_headers},
                    source.bytes);
  }

  Task<Status> Delete(DeleteTarget target, Cancellation cancel) override {
    TG_CO_CHECK(cancel.Check());
    const auto found = objects_.find(target.key);
    if (found == objects_.end()) co_return Status();
    TG_CO_CHECK(CheckCondition(target.condition, &found->second.info.revision));
    objects_.erase(found);
    co_return Status();
  }

  Task<std::vector<Status>> DeleteBatch(std::vector<std::string> keys,
                                        Cancellation cancel) override {
    const Status status = cancel.Check();
    if (status) {
      for (const std::string& key : keys) objects_.erase(key);
    }
    co_return std::vector<Status>(keys.size(), status);
  }

  Task<Result<std::string>> BeginUpload(WriteTarget /*target*/, Cancellation cancel) override {
    TG_CO_CHECK(cancel.Check());
    co_return uploads_.try_emplace(loop_.RandomId()).first->first;
  }

  Task<Result<PartReceipt>> UploadPart(const Upload& upload, PartPlace place, Body data,
                                       Cancellation cancel) override {
    TG_CO_CHECK(cancel.Check());
    co_return AddPart(upload, place, data.bytes());
  }

  Task<Result<PartReceipt>> CopyPart(const Upload& upload, PartPlace place, ObjectInfo source,
                                     Span span, Cancellation cancel) override {
    TG_CO_CHECK(cancel.Check());
    TG_CO_ASSIGN(GetResult part,
                 Read(source.key, span.range(), Condition::Unchanged(source.revision)));
    co_return AddPart(upload, place, std::move(part.bytes));
  }

  Task<Result<PutResult>> CompleteUpload(const Upload& upload, std::vector<PartReceipt> /*parts*/,
                                         Settle /*settle*/, Cancellation cancel) override {
    TG_CO_CHECK(cancel.Check());
    const auto parts = uploads_.extract(upload.id);
    if (parts.empty()) co_return NoSuchUpload();
    std::size_t size = 0;
    for (const auto& [number, part] : parts.mapped()) size += part.size();
    std::string whole;
    whole.reserve(size);
    for (const auto& [number, part] : parts.mapped()) whole += part.view();
    co_return Write(upload.target, std::move(whole));
  }

  Task<Status> AbortUpload(const Upload& upload, Cancellation /*cancel*/) override {
    uploads_.erase(upload.id);
    co_return Status();
  }

 private:
  Result<GetResult> Read(const std::string& key, const Range& range,
                         const Condition& condition) const {
    const auto found = objects_.find(key);
    if (found == objects_.end()) return NoSuchObject();
    const GetResult& object = found->second;
    TG_CHECK(CheckCondition(condition, &object.info.revision));
    const Span span = Clip(range, object.info.size);
    return GetResult{object.bytes.Slice(span.begin, span.size()), object.info};
  }

  Result<std::optional<ObjectInfo>> Seek(const std::string& from) const {
    const auto found = objects_.lower_bound(from);
    if (found == objects_.end()) return std::nullopt;
    const ObjectInfo& info = found->second.info;
    return ObjectInfo{info.key, info.size, info.modified, info.revision};
  }

  Result<PutResult> Write(WriteTarget target, Bytes data) {
    const auto old = objects_.find(target.key);
    TG_CHECK(CheckCondition(target.condition,
                            old == objects_.end() ? nullptr : &old->second.info.revision));
    const PutResult result{loop_.RandomId()};
    ObjectInfo info{.key = target.key,
                    .size = data.size(),
                    .modified = loop_.WallNow(),
                    .revision = result.revision,
                    .content_type = std::move(target.content_type),
                    .metadata = std::move(target.metadata),
                    .content_headers = std::move(target.content_headers)};
    objects_.insert_or_assign(std::move(target.key), GetResult{std::move(data), std::move(info)});
    return result;
  }

  Result<PartReceipt> AddPart(const Upload& upload, PartPlace place, Bytes data) {
    const auto found = uploads_.find(upload.id);
    if (found == uploads_.end()) return NoSuchUpload();
    found->second[place.number] = std::move(data);
    return PartReceipt{};
  }

  Loop& loop_;
  ProviderTraits traits_;
  std::map<std::string, GetResult> objects_;
  std::map<std::string, std::map<int, Bytes>> uploads_;  // Parts by number, by upload id.
};

}  // namespace

std::shared_ptr<Provider> MakeMemoryProvider(Loop& loop, ProviderTraits traits) {
  return std::make_shared<MemoryProvider>(loop, traits);
}

}  // namespace tidegate::internal
