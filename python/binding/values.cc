#include "python/binding/values.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <memory>

#include "python/binding/lifetime.h"

namespace tidegate::python {
namespace {

// Copying less takes less time than handing over the GIL.
constexpr std::size_t kLargeCopy = 1 << 20;

double ToSeconds(std::chrono::duration<double> duration) { return duration.count(); }

template <class T>
nb::object Hold(T handle) {
  return nb::cast(Held<T>(std::move(handle)), nb::rv_policy::move);
}

}  // namespace

Timeout ToTimeout(Seconds seconds) {
  constexpr double kCentury = 3.2e9;
  if (!seconds) return std::nullopt;
  if (std::isnan(*seconds)) throw nb::value_error("a time must be a number of seconds, not nan");
  return std::chrono::duration_cast<std::chrono::nanoseconds>(
      std::chrono::duration<double>(std::clamp(*seconds, 0.0, kCentury)));
}

Bytes ToBytes(nb::handle buffer) {
  if (PyBytes_CheckExact(buffer.ptr())) return Borrow(buffer.ptr());
  Py_buffer view;
  if (PyObject_GetBuffer(buffer.ptr(), &view, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&view, PyBuffer_Release);
  const std::string_view content(static_cast<const char*>(view.buf), view.len);
  if (content.size() < kLargeCopy) return content;
  const GilReleased released;
  return content;
}

nb::object ToPython(const Bytes& bytes) {
  nb::object copy = nb::steal(PyBytes_FromStringAndSize(nullptr, std::ssize(bytes)));
  if (!copy.is_valid()) throw nb::python_error();
  char* target = PyBytes_AsString(copy.ptr());
  std::optional<GilReleased> released;
  if (bytes.size() >= kLargeCopy) released.emplace();
  std::memcpy(target, bytes.data(), bytes.size());
  released.reset();
  return copy;
}

nb::object ToPython(const Error& error) {
  const Seconds retry_after = error.retry_after() ? ToSeconds(*error.retry_after()) : Seconds();
  return nb::make_tuple(std::string(CodeName(error.code())), error.message(), error.http_status(),
                        error.provider_code(), error.request_id(), error.attempts(), retry_after,
                        error.maybe_applied(), error.commit_id(), error.read_version(),
                        error.winning_version(),
                        error.cause() != nullptr ? ToPython(*error.cause()) : nb::none());
}

nb::object ToPython(const ObjectInfo& info) {
  return nb::make_tuple(info.key, info.size, ToSeconds(info.modified.time_since_epoch()),
                        info.revision, info.content_type, info.metadata, info.content_headers,
                        info.storage_class, info.has_tags);
}

nb::object ToPython(const GetResult& got) {
  return nb::make_tuple(ToPython(got.bytes), ToPython(got.info));
}

nb::object ToPython(const PutResult& put) { return ToPython(put.revision); }
nb::object ToPython(const CopyResult& copy) { return ToPython(copy.revision); }

nb::object ToPython(const DeleteResult& deleted) {
  return nb::make_tuple(deleted.key,
                        deleted.result ? nb::none() : ToPython(deleted.result.error()));
}

nb::object ToPython(const ListPage& page) {
  return nb::make_tuple(ToPython(page.objects), page.prefixes, page.next_page);
}

nb::object ToPython(const UploadedPart& part) {
  return nb::make_tuple(part.number, part.size, part.tag);
}

nb::object ToPython(const UploadInfo& upload) {
  return nb::make_tuple(upload.key, upload.id, ToSeconds(upload.started.time_since_epoch()));
}

nb::object ToPython(const AppendResult& appended) {
  return nb::make_tuple(appended.version, appended.already_committed);
}

nb::object ToPython(const HotSpot& spot) {
  return nb::make_tuple(spot.name, spot.is_prefix, spot.rate, spot.queued, spot.attempts,
                        spot.throttles);
}

nb::object ToPython(const LimitMetrics& limit) {
  const auto percentile = [&limit](double percent) {
    const auto time = limit.latencies.Percentile(percent);
    return time ? ToSeconds(*time) : Seconds();
  };
  return nb::make_tuple(
      nb::make_tuple(limit.endpoint, limit.bucket, limit.request_class, limit.gate, limit.rate,
                     limit.queued, limit.in_flight, limit.attempts, limit.retries, limit.throttles,
                     limit.errors, limit.wait.count(), limit.latency.count()),
      ToPython(limit.hot),
      nb::make_tuple(std::string(CauseName(limit.cause)), limit.hedges, limit.hedges_won,
                     percentile(50), percentile(90), percentile(99), limit.served, limit.bytes,
                     limit.awaiting_credentials, limit.capped));
}

nb::object ToPython(const CommitMetrics& table) {
  return nb::make_tuple(table.table, table.commits, table.appends, table.lost_races,
                        table.backoff.count());
}

nb::object ToPython(const Event& event) {
  const char* kind = event.kind == Event::Kind::kRetry  ? "retry"
                     : event.kind == Event::Kind::kRate ? "rate"
                                                        : "warning";
  return nb::make_tuple(kind, event.message, event.error ? ToPython(*event.error) : nb::none(),
                        ToSeconds(event.delay), event.rate);
}

nb::object ToPython(const std::string& text) { return nb::cast(text); }
nb::object ToPython(const Tags& tags) { return nb::cast(tags); }
nb::object ToPython(Reader reader) { return Hold(std::move(reader)); }
nb::object ToPython(Writer writer) { return Hold(std::move(writer)); }
nb::object ToPython(MultipartUpload upload) { return Hold(std::move(upload)); }
nb::object ToPython(Store store) { return Hold(std::move(store)); }
nb::object ToPython(CommitLog log) { return Hold(std::move(log)); }
nb::object ToPython(Gate gate) { return Hold(std::move(gate)); }

}  // namespace tidegate::python
