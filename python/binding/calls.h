#pragma once

#include <chrono>
#include <string>
#include <tuple>
#include <utility>

#include "python/binding/mailbox.h"
#include "python/binding/values.h"

// What the calls of the module share.

namespace tidegate::python {

// A Future of any type. Python sees it as a `Call`.
class AnyFuture {
 public:
  virtual ~AnyFuture() = default;
  virtual bool WaitFor(std::chrono::nanoseconds limit) const = 0;
  virtual void Notify(Address address) const = 0;
  virtual void Cancel() const = 0;
  virtual nb::object Outcome() const = 0;
};

// A kind, and a revision.
using ConditionFields = std::pair<Condition::Kind, std::string>;
// Content type, metadata, content headers, tags, storage class and ACL.
using Properties =
    std::tuple<std::string, Metadata, ContentHeaders, Tags, std::string, std::string>;

inline Condition ToCondition(const ConditionFields& fields) {
  switch (fields.first) {
    case Condition::Kind::kAbsent:
      return Condition::Absent();
    case Condition::Kind::kUnchanged:
      return Condition::Unchanged(fields.second);
    case Condition::Kind::kChanged:
      return Condition::Changed(fields.second);
    default:
      return {};
  }
}

// Gives PutOptions or WriterOptions.
template <class Options>
Options ToWriteOptions(const ConditionFields& when, Properties properties, Seconds timeout) {
  Options options{.condition = ToCondition(when), .timeout = ToTimeout(timeout)};
  std::tie(options.content_type, options.metadata, options.content_headers, options.tags,
           options.storage_class, options.acl) = std::move(properties);
  return options;
}

// Adds the jobs of src/transfer.
void BindJobs(nb::module_& module);

}  // namespace tidegate::python
