// tidegate._native: the public C++ API with positional arguments and plain values. The package
// gives it its names, defaults and exceptions.

#include <future>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "config/scheme.h"
#include "python/binding/calls.h"
#include "python/binding/lifetime.h"
#include "python/binding/mailbox.h"
#include "python/binding/values.h"

namespace tidegate::python {
namespace {

using Text = std::string;
using OptionalText = std::optional<std::string>;
using Span = std::pair<std::int64_t, std::optional<std::uint64_t>>;
using Verdict = std::promise<OptionalText>;

// Every spelling of the URL schemes of remote stores, with blanks between them.
Text RemoteSchemes() {
  Text words;
  for (const internal::Scheme* scheme : internal::Schemes()) {
    if (!scheme->remote()) continue;
    words.append(scheme->names).append(" ").append(scheme->aliases).append(" ");
  }
  return words;
}

template <class T>
class FutureOf final : public AnyFuture {
 public:
  explicit FutureOf(Future<T> future) : future_(std::move(future)) {}

  bool WaitFor(std::chrono::nanoseconds limit) const override { return future_.WaitFor(limit); }
  void Notify(Address address) const override {
    future_.OnDone([address = std::move(address)](const Result<T>&) { address.Post(nullptr); });
  }
  void Cancel() const override { future_.Cancel(); }
  nb::object Outcome() const override { return ToPython(future_.Wait()); }

 private:
  Future<T> future_;
};

template <class T>
Held<AnyFuture> Started(Future<T> future) {
  return Held<AnyFuture>(std::make_shared<FutureOf<T>>(std::move(future)));
}

// A negative offset counts from the end.
Range ToRange(const Span& span) {
  const auto offset = static_cast<std::uint64_t>(span.first);
  return {span.first < 0 ? -offset : offset, span.second, span.first < 0};
}

void BindWaiting(nb::module_& module) {
  nb::class_<Address>(module, "Address");  // NOLINT(bugprone-unused-raii)

  using HeldMailbox = Held<Mailbox>;
  nb::class_<HeldMailbox>(module, "Mailbox")
      .def("__init__",
           [](HeldMailbox* self) { new (self) HeldMailbox(std::make_shared<Mailbox>()); })
      .def("address",
           [](const HeldMailbox& self, std::uint64_t token) {
             return Address{self.Share(), token};
           })
      .def("fileno", [](const HeldMailbox& self) { return self->Descriptor(); })
      .def("wait",
           [](const HeldMailbox& self, double seconds) {
             const auto limit = *ToTimeout(seconds);
             return WithoutGil(self, [&](Mailbox& mailbox) { return mailbox.Wait(limit); });
           })
      .def("take", [](const HeldMailbox& self) {
        nb::list messages;
        for (const Mailbox::Message& message : self->Take()) {
          messages.append(
              nb::make_tuple(message.token, message.open ? message.open() : nb::none()));
        }
        return messages;
      });

  using HeldCall = Held<AnyFuture>;
  nb::class_<HeldCall>(module, "Call")
      .def("wait",
           [](const HeldCall& self, double seconds) {
             const auto limit = *ToTimeout(seconds);
             return WithoutGil(self, [&](const AnyFuture& call) { return call.WaitFor(limit); });
           })
      .def("notify", [](const HeldCall& self, const Address& address) { self->Notify(address); })
      .def("cancel", [](const HeldCall& self) { self->Cancel(); })
      .def("outcome", [](const HeldCall& self) {
        ReturnBorrowed();
        return self->Outcome();
      });
}

// The handle is held from the start. On the stack of a daemon thread that never gets the GIL back,
// it would keep the client from closing.
template <class Open>
nb::object Opened(const Held<Client>& client, Open open) {
  using Slot = std::optional<std::invoke_result_t<Open, Client&>>;
  const Held<Slot> slot(std::make_shared<Slot>());
  WithoutGil(client, [&open, shared = slot.Share()](Client& opener) mutable {
    std::exchange(shared, nullptr)->emplace(open(opener));
  });
  return ToPython(std::move(slot->value()));
}

void BindClient(nb::module_& module) {
  using Self = Held<Client>;
  nb::class_<Self>(module, "Client")
      .def("__init__",
           [](Self* self, const Address& events) {
             // The client keeps its callback until it has closed.
             auto on_event = [events, delay = DelayExit()](const Event& event) {
               events.Post([event] { return ToPython(event); });
             };
             new (self) Self(Client({.on_event = std::move(on_event)}));
           })
      .def("open",
           [](const Self& self, const Text& url, const Settings& settings) {
             return Opened(self, [&](Client& c) { return c.Open(url, settings); });
           })
      .def("open_commit_log",
           [](const Self& self, const Text& url, const Settings& settings) {
             return Opened(self, [&](Client& c) { return c.OpenCommitLog(url, settings); });
           })
      .def("open_gate",
           [](const Self& self, const Text& name, const Settings& settings) {
             return Opened(self, [&](Client& c) { return c.OpenGate(name, settings); });
           })
      .def("metrics", [](const Self& self) {
        const Metrics metrics = WithoutGil(self, [](Client& client) { return client.Metrics(); });
        return nb::make_tuple(ToPython(metrics.limits), metrics.PrometheusText(),
                              ToPython(metrics.tables));
      });
}

void BindReads(nb::class_<Held<Store>>& store) {
  using Self = const Held<Store>&;
  store
      .def("get",
           [](Self self, Text key, const Span& span, const ConditionFields& when, Seconds timeout) {
             return Started(
                 self->Get(std::move(key), {ToRange(span), ToCondition(when), ToTimeout(timeout)}));
           })
      .def("get_ranges",
           [](Self self, Text key, const std::vector<Span>& spans, const ConditionFields& when,
              std::uint64_t merge_gap, Seconds timeout) {
             std::vector<Range> ranges;
             for (const Span& span : spans) ranges.push_back(ToRange(span));
             return Started(self->GetRanges(std::move(key), std::move(ranges),
                                            {ToCondition(when), merge_gap, ToTimeout(timeout)}));
           })
      .def("head",
           [](Self self, Text key, Seconds timeout) {
             return Started(self->Head(std::move(key), {ToTimeout(timeout)}));
           })
      .def("get_tags",
           [](Self self, Text key, Seconds timeout) {
             return Started(self->GetTags(std::move(key), {ToTimeout(timeout)}));
           })
      .def("list",
           [](Self self, const Text& prefix, const Text& delimiter, const Text& start_after,
              const Text& page, std::size_t page_size, Seconds timeout) {
             return Started(
                 self->List({prefix, delimiter, start_after, page, page_size, ToTimeout(timeout)}));
           })
      .def("open_reader",
           [](Self self, Text key, const Span& span, const ConditionFields& when, Seconds timeout) {
             return Started(self->OpenReader(
                 std::move(key), {ToRange(span), ToCondition(when), ToTimeout(timeout)}));
           })
      .def("presign",
           [](Self self, Text key, bool put, std::int64_t expires_in, Seconds timeout) {
             using Method = PresignOptions::Method;
             return Started(self->Presign(std::move(key),
                                          {put ? Method::kPut : Method::kGet,
                                           std::chrono::seconds(expires_in), ToTimeout(timeout)}));
           })
      .def("supports",
           [](Self self, Feature feature, Seconds timeout) {
             return Started(self->Supports(feature, {ToTimeout(timeout)}));
           })
      .def("credential_source", [](Self self, Seconds timeout) {
        return Started(self->CredentialSource({ToTimeout(timeout)}));
      });
}

void BindWrites(nb::class_<Held<Store>>& store) {
  using Self = const Held<Store>&;
  store
      .def("put",
           [](Self self, Text key, nb::handle data, const ConditionFields& when,
              Properties properties, Seconds timeout) {
             Bytes bytes = ToBytes(data);
             return Started(
                 self->Put(std::move(key), std::move(bytes),
                           ToWriteOptions<PutOptions>(when, std::move(properties), timeout)));
           })
      .def("copy",
           [](Self self, const Text& from, const Text& to, const ConditionFields& when,
              const Text& storage_class, const Text& acl, Seconds timeout) {
             return Started(
                 self->Copy(from, to, {ToCondition(when), ToTimeout(timeout), storage_class, acl}));
           })
      .def("copy_from",
           [](Self self, Self source, const Text& from, const Text& to, const ConditionFields& when,
              const Text& storage_class, const Text& acl, Seconds timeout) {
             return Started(self->CopyFrom(*source.Share(), from, to,
                                           {ToCondition(when), ToTimeout(timeout), storage_class,
                                            /*server_side_only=*/false, acl}));
           })
      .def("delete",
           [](Self self, Text key, const ConditionFields& when, Seconds timeout) {
             return Started(self->Delete(std::move(key), {ToTimeout(timeout), ToCondition(when)}));
           })
      .def("delete_many",
           [](Self self, std::vector<Text> keys, Seconds timeout) {
             return Started(self->DeleteMany(std::move(keys), {ToTimeout(timeout)}));
           })
      .def("open_writer",
           [](Self self, Text key, const ConditionFields& when, Properties properties,
              std::optional<std::uint64_t> size, Seconds timeout) {
             auto options = ToWriteOptions<WriterOptions>(when, std::move(properties), timeout);
             options.expected_size = size;
             return ToPython(self->OpenWriter(std::move(key), std::move(options)));
           });
}

void BindUploads(nb::module_& module, nb::class_<Held<Store>>& store) {
  store
      .def("begin_upload",
           [](const Held<Store>& self, Text key, Properties properties, Seconds timeout) {
             UploadOptions options{.timeout = ToTimeout(timeout)};
             std::tie(options.content_type, options.metadata, options.content_headers, options.tags,
                      options.storage_class, options.acl) = std::move(properties);
             return Started(self->BeginUpload(std::move(key), std::move(options)));
           })
      .def("resume_upload", [](const Held<Store>& self, const Text& key,
                               const Text& id) { return ToPython(self->ResumeUpload(key, id)); })
      .def("list_uploads", [](const Held<Store>& self, const Text& prefix, Seconds timeout) {
        return Started(self->ListUploads(prefix, {ToTimeout(timeout)}));
      });

  using Self = const Held<MultipartUpload>&;
  using PartFields = std::tuple<int, std::uint64_t, Text>;
  nb::class_<Held<MultipartUpload>>(module, "Upload")
      .def("id", [](Self self) { return self->id(); })
      .def("put_part",
           [](Self self, int number, nb::handle data, Seconds timeout) {
             Bytes bytes = ToBytes(data);
             return Started(self->PutPart(number, std::move(bytes), {ToTimeout(timeout)}));
           })
      .def(
          "list_parts",
          [](Self self, Seconds timeout) { return Started(self->ListParts({ToTimeout(timeout)})); })
      .def("complete",
           [](Self self, const std::vector<PartFields>& fields, const ConditionFields& when,
              Seconds timeout) {
             std::vector<UploadedPart> parts;
             for (const auto& [number, size, tag] : fields) parts.push_back({number, size, tag});
             return Started(
                 self->Complete(std::move(parts), {ToCondition(when), ToTimeout(timeout)}));
           })
      .def("abort",
           [](Self self, Seconds timeout) { return Started(self->Abort({ToTimeout(timeout)})); });
}

void BindStore(nb::module_& module) {
  nb::enum_<Condition::Kind>(module, "When")
      .value("always", Condition::Kind::kNone)
      .value("absent", Condition::Kind::kAbsent)
      .value("unchanged", Condition::Kind::kUnchanged)
      .value("changed", Condition::Kind::kChanged);
  nb::enum_<Feature>(module, "Feature")
      .value("put_if_absent", Feature::kPutIfAbsent)
      .value("put_if_unchanged", Feature::kPutIfUnchanged)
      .value("metadata", Feature::kMetadata)
      .value("delete_if_unchanged", Feature::kDeleteIfUnchanged);

  nb::class_<Held<Store>> store(module, "Store");
  store.def("url", [](const Held<Store>& self) { return self->url(); });
  store.def("takes_metadata",
            [](const Held<Store>& self) { return self->traits().takes_metadata; });
  BindReads(store);
  BindWrites(store);
  BindUploads(module, store);

  nb::class_<Held<Reader>>(module, "Reader")
      .def("info", [](const Held<Reader>& self) { return ToPython(self->info()); })
      .def("read", [](const Held<Reader>& self,
                      Seconds timeout) { return Started(self->Read({ToTimeout(timeout)})); })
      .def("read_at", [](const Held<Reader>& self, const Span& span, Seconds timeout) {
        return Started(self->ReadAt(ToRange(span), {ToTimeout(timeout)}));
      });

  nb::class_<Held<Writer>>(module, "Writer")
      .def("write",
           [](const Held<Writer>& self, nb::handle data) {
             Bytes bytes = ToBytes(data);
             return Started(self->Write(std::move(bytes)));
           })
      .def("finish", [](const Held<Writer>& self) { return Started(self->Finish()); })
      .def("abort", [](const Held<Writer>& self) { return Started(self->Abort()); });
}

// The check waits for Python's verdict, and throws if the question is dropped unanswered.
ConflictCheck CheckByMessage(const Address& address) {
  return [address](std::int64_t version, std::string_view actions) {
    auto verdict = std::make_shared<Verdict>();
    std::future<OptionalText> answer = verdict->get_future();
    address.Post([version, actions = Text(actions), verdict = std::move(verdict)] {
      return nb::make_tuple(version, actions, Held<Verdict>(verdict));
    });
    return answer.get();
  };
}

void BindCommitLog(nb::module_& module) {
  nb::class_<Held<Verdict>>(module, "Verdict")
      .def("give",
           [](const Held<Verdict>& self, const OptionalText& reason) { self->set_value(reason); });

  using Self = const Held<CommitLog>&;
  nb::class_<Held<CommitLog>>(module, "CommitLog")
      .def("latest",
           [](Self self, Seconds timeout) { return Started(self->Latest({ToTimeout(timeout)})); })
      .def("read",
           [](Self self, std::int64_t version, Seconds timeout) {
             return Started(self->Read(version, {ToTimeout(timeout)}));
           })
      .def("append", [](Self self, Text actions, std::optional<std::int64_t> read_version,
                        const Text& id, const std::optional<Address>& check, Seconds timeout) {
        return Started(self->Append(
            std::move(actions),
            {read_version, id, check ? CheckByMessage(*check) : nullptr, ToTimeout(timeout)}));
      });
}

void BindGate(nb::module_& module) {
  using Outcome = Gate::Outcome;
  using Report = Held<Gate::Report>;
  nb::class_<Report>(module, "Report")
      .def("ok", [](const Report& self) { (*self.Share())(Outcome::Ok()); })
      .def("throttled",
           [](const Report& self, const Text& message, Seconds retry_after) {
             std::optional<std::chrono::milliseconds> hint;
             if (const Timeout delay = ToTimeout(retry_after)) {
               hint = std::chrono::ceil<std::chrono::milliseconds>(*delay);
             }
             (*self.Share())(Outcome::Throttled(message, hint));
           })
      .def("temporary",
           [](const Report& self, const Text& text) { (*self.Share())(Outcome::Temporary(text)); })
      .def("permanent",
           [](const Report& self, const Text& text) { (*self.Share())(Outcome::Permanent(text)); });

  nb::class_<Held<Gate>>(module, "Gate")
      .def("start", [](const Held<Gate>& self, const Address& address, Seconds timeout) {
        const auto ask = [address](const Gate::Attempt& attempt, const Gate::Report& report) {
          address.Post([attempt, report] {
            const std::chrono::duration<double> left = attempt.timeout;
            return nb::make_tuple(attempt.number, left.count(), Report(report));
          });
        };
        return Started(self->Start(ask, {ToTimeout(timeout)}));
      });
}

}  // namespace
}  // namespace tidegate::python

NB_MODULE(_native, module) {  // NOLINT
  namespace python = tidegate::python;
  // A daemon thread or a global may keep an object to the end.
  nanobind::set_leak_warnings(false);
  python::WatchProcess();
  module.attr("version") = std::string(tidegate::Version());
  module.attr("remote_schemes") = python::RemoteSchemes();
  python::BindWaiting(module);
  python::BindStore(module);
  python::BindCommitLog(module);
  python::BindGate(module);
  python::BindClient(module);
  python::BindJobs(module);
}
