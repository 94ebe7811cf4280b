#include "transfer/properties.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace tidegate::transfer {
namespace {

// Whether a type says more than a store's default or the key's extension does.
bool IsTelling(const std::string& content_type, const std::string& key) {
  const std::string type = internal::Lower(content_type);
  return !type.empty() && !type.ends_with("/octet-stream") && type != ContentTypeOf(key);
}

template <class T>
bool IsDenied(const Result<T>& result) {
  return !result && result.error().code() == Code::kPermissionDenied;
}

}  // namespace

Task<Status> Properties::Gather(const ObjectInfo& source) {
  Expect(source);
  return ReadTags();
}

void Properties::Expect(const ObjectInfo& source) {
  const Root& to = *file_.to->root;
  options_ = {.condition = file_.condition};
  lost_.clear();
  if (file_.from->root) source_ = Version::Of(source);
  TakeMetadata(source);
  if (to.local) TakeLocal(source);
  for (const auto& header : source.content_headers) {
    if (std::ranges::count(to.traits.content_headers, header.first) > 0) {
      options_.content_headers.insert(header);
    } else {
      lost_.push_back(header.first + " header");
    }
  }
  // Azure states the class in a listing and to a HEAD, but not with the bytes.
  const std::string& storage_class =
      source.storage_class.empty() ? file_.storage_class : source.storage_class;
  const bool class_given = file_.options->write && !file_.options->write->storage_class.empty();
  if (file_.verb == Verb::kMove && !storage_class.empty() && !class_given) {
    // One provider's classes mean nothing to another.
    if (Offers(kClass,
               to.traits.takes_storage_class && to.provider() == file_.from->root->provider())) {
      options_.storage_class = storage_class;
    } else {
      lost_.push_back("storage class " + storage_class);
    }
  }
  TakeOverrides();
  const bool tagged = source.has_tags && options_.tags.empty();
  tags_unread_ = tagged && Offers(kTags, to.traits.takes_tags);
  if (tagged && !tags_unread_) lost_.emplace_back("tags");
}

Task<Status> Properties::ReadTags() {
  if (!std::exchange(tags_unread_, false)) co_return Status();
  TG_AWAIT(const auto tags, job_.Await(file_.from->root->store.GetTags(file_.from_key)));
  if (!tags && !IsDenied(tags)) co_return tags.error();
  if (!tags) lost_.emplace_back("tags, which may not be read");
  options_.tags = tags.value_or({});
  co_return Status();
}

void Properties::TakeMetadata(const ObjectInfo& source) {
  const auto holds = [this](const Location& side) {
    return side.root && side.root->traits.takes_metadata &&
           (!side.is_local() || file_.options->local_metadata);
  };
  const bool given = holds(*file_.from);
  const bool dressed = given && !(source.content_type.empty() && source.metadata.empty());
  // Not every file system has extended attributes.
  if (!holds(*file_.to) || (file_.to->is_local() && dressed && !Offers(kMetadata, true))) {
    if (given && IsTelling(source.content_type, file_.from_key)) lost_.emplace_back("content type");
    if (given && !source.metadata.empty()) lost_.emplace_back("metadata");
    return;
  }
  if (given) {
    options_.content_type = source.content_type;
    options_.metadata = source.metadata;
  }
  if (file_.to->is_local()) return;
  if (options_.content_type.empty()) options_.content_type = ContentTypeOf(file_.to_key);
  if (options_.content_type.empty()) options_.content_type = ContentTypeOf(file_.from_key);
}

void Properties::TakeLocal(const ObjectInfo& source) {
  FileOptions mode;
  const bool moves_a_file = source.file && file_.verb == Verb::kMove;
  if (source.file) mode = {source.file->permissions, moves_a_file};
  // With its source's time, a download is not taken for news by a sync --update the other way. A
  // listing's time is finer than a reply's.
  if (moves_a_file || file_.verb == Verb::kSync) {
    const Version seen = file_.seen.value_or(Version());
    mode.modified = seen.revision == source.revision ? seen.modified : source.modified;
    if (mode.modified == decltype(source.modified)())
      mode.modified = std::chrono::system_clock::now();
  }
  options_.file_options = mode;
}

void Properties::TakeOverrides() {
  if (!file_.options->write) return;
  const WriterOptions& write = *file_.options->write;
  if (write.condition.kind() != Condition::Kind::kNone) options_.condition = write.condition;
  if (!write.content_type.empty()) options_.content_type = write.content_type;
  if (!write.metadata.empty()) options_.metadata = write.metadata;
  for (const auto& [name, value] : write.content_headers) {
    options_.content_headers[internal::Lower(name)] = value;
  }
  if (!write.storage_class.empty()) options_.storage_class = write.storage_class;
  options_.tags = write.tags;
  options_.acl = write.acl;
}

bool Properties::Offers(Optional property, bool possible) {
  if (!possible || (left_out_ & property) != 0) return false;
  offered_ |= property;
  return true;
}

PutOptions Properties::put_options() const {
  return {options_.condition,     options_.content_type,    options_.metadata,
          options_.timeout,       options_.content_headers, options_.tags,
          options_.storage_class, options_.file_options,    options_.acl};
}

bool Properties::Relax(const Error& error) {
  // Tags need a right of their own.
  if (error.code() != Code::kUnsupported && error.code() != Code::kPermissionDenied) return false;
  while (++left_out_ <= offered_) {
    if ((left_out_ & ~offered_) == 0) return true;
  }
  return false;
}

Task<Result<Copied>> Properties::Conclude(Copied copied) {
  copied.source = source_;
  copied.lost = lost_;
  if (options_.file_options) copied.dated = options_.file_options->modified;
  const bool given = !options_.content_headers.empty() || !options_.tags.empty() || tags_unread_ ||
                     !options_.storage_class.empty() ||
                     (file_.verb == Verb::kMove && !options_.metadata.empty());
  if (!given || file_.from->is_local() || file_.to->is_local()) co_return copied;
  const Store& store = file_.to->root->store;
  TG_AWAIT(const auto copy, job_.Await(store.Head(file_.to_key)));
  // Those who may write but not read have to take the store's word.
  if (IsDenied(copy)) co_return copied;
  if (!copy) co_return copy.error();
  if (!copy->has_tags) TG_AWAIT_CHECK(ReadTags());
  copied.lost = lost_;
  NoteMissing(*copy, copied.lost);
  if (options_.tags.empty() || copy->has_tags) co_return copied;
  // Not every store that keeps tags counts them in its replies.
  TG_AWAIT(const auto tags, job_.Await(store.GetTags(file_.to_key)));
  if (!IsDenied(tags) && tags.value_or({}) != options_.tags) copied.lost.emplace_back("tags");
  co_return copied;
}

void Properties::NoteMissing(const ObjectInfo& copy, std::vector<std::string>& lost) const {
  for (const auto& header : options_.content_headers) {
    if (!copy.content_headers.contains(header.first)) lost.push_back(header.first + " header");
  }
  const auto is_kept = [&copy](const auto& entry) {
    return entry.second.empty() || copy.metadata.contains(internal::Lower(entry.first));
  };
  if (!std::ranges::all_of(options_.metadata, is_kept)) lost.emplace_back("metadata");
  const std::string stated = copy.storage_class.empty() ? "STANDARD" : copy.storage_class;
  if (!options_.storage_class.empty() &&
      !internal::EqualsIgnoreCase(stated, options_.storage_class)) {
    lost.push_back("storage class " + options_.storage_class);
  }
}

}  // namespace tidegate::transfer
