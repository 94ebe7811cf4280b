// The copies that a store makes by itself.

#include <utility>

#include "transfer/file_copy.h"
#include "transfer/properties.h"

namespace tidegate::transfer {
namespace {

// Gives CopyOptions or CopyFromOptions.
template <class Kind>
Kind OptionsOfStoreCopy(const FileCopy& file) {
  Kind options{.condition = file.condition};
  if (file.verb == Verb::kMove) options.storage_class = file.storage_class;
  if (!file.options->write) return options;
  const WriterOptions& write = *file.options->write;
  if (!write.storage_class.empty()) options.storage_class = write.storage_class;
  options.acl = write.acl;
  options.content_type = write.content_type;
  options.metadata = write.metadata;
  options.content_headers = write.content_headers;
  return options;
}

// Buckets may differ in what they keep, so the copy is accounted for as one that was written.
Task<Result<Copied>> CopyBetweenBuckets(Job& job, const FileCopy& file) {
  auto options = OptionsOfStoreCopy<CopyFromOptions>(file);
  options.server_side_only = true;
  TG_AWAIT_ASSIGN(CopyResult copy,
                  job.Await(file.to->root->store.CopyFrom(file.from->root->store, file.from_key,
                                                          file.to_key, options)));
  Properties properties(job, file);
  properties.Expect(copy.source);
  job.progress().bytes_done += copy.source.size;
  TG_AWAIT_RETURN(properties.Conclude({copy.source.size, std::move(copy.revision)}));
}

}  // namespace

bool FileCopy::inside_store() const {
  if (!from->root || !to->root || from->is_local() || relayed) return false;
  const StoreIdentity& source = from->root->store.identity();
  const StoreIdentity& target = to->root->store.identity();
  const bool one_endpoint = !source.endpoint.empty() && source.endpoint == target.endpoint;
  if (from->root != to->root && !one_endpoint) return false;
  // Only a write can give tags, or a condition besides the job's own.
  const std::optional<WriterOptions>& write = options->write;
  return !write || (write->tags.empty() && write->condition.kind() == Condition::Kind::kNone);
}

Task<Result<Copied>> CopyInsideStore(Job& job, const FileCopy& file) {
  if (file.from->root != file.to->root) TG_AWAIT_RETURN(CopyBetweenBuckets(job, file));
  const auto options = OptionsOfStoreCopy<CopyOptions>(file);
  TG_AWAIT_ASSIGN(PutResult put,
                  job.Await(file.to->root->store.Copy(file.from_key, file.to_key, options)));
  const std::uint64_t size = file.size().value_or(0);
  job.progress().bytes_done += size;
  co_return Copied{size, std::move(put.revision)};
}

}  // namespace tidegate::transfer
