// The copies that a store makes by itself.

#include <utility>

#include "transfer/file_copy.h"

namespace tidegate::transfer {

Task<Result<Copied>> CopyInsideStore(Job& job, const FileCopy& file) {
  CopyOptions options{.condition = file.condition};
  if (file.verb == Verb::kMove) options.storage_class = file.storage_class;
  TG_AWAIT_ASSIGN(PutResult put,
                  job.Await(file.to->root->store.Copy(file.from_key, file.to_key, options)));
  const std::uint64_t size = file.size().value_or(0);
  job.progress().bytes_done += size;
  co_return Copied{size, std::move(put.revision)};
}

}  // namespace tidegate::transfer
