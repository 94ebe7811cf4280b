#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "transfer/file_copy.h"

namespace tidegate::transfer {

// What goes along with the bytes of one copy: the content type, content headers, metadata, tags,
// storage class and a local file's permissions. It notes what the destination cannot hold.
class Properties {
 public:
  // Both outlive it.
  Properties(Job& job, const FileCopy& file) : job_(job), file_(file) {}

  // Works out options() from the source as it was read, and asks for its tags if it has any.
  Task<Status> Gather(const ObjectInfo& source);
  // In place of Gather, for a copy that the store has made with its tags. The source's are then
  // read only if the copy shows none.
  void Expect(const ObjectInfo& source);
  const WriterOptions& options() const { return options_; }
  PutOptions put_options() const;

  // After a failed write: whether to try again, as the store may only have refused the tags, the
  // class or, on a disk, the metadata. The next Gather then leaves out another choice of them.
  bool Relax(const Error& error);

  // Completes the account of a write. An unknown store may drop in silence what it is given, so
  // where that matters, this looks at the copy.
  Task<Result<Copied>> Conclude(Copied copied);

 private:
  enum Optional : unsigned { kTags = 1, kClass = 2, kMetadata = 4 };

  Task<Status> ReadTags();
  void TakeMetadata(const ObjectInfo& source);
  void TakeLocal(const ObjectInfo& source);
  void TakeOverrides();
  bool Offers(Optional property, bool possible);
  void NoteMissing(const ObjectInfo& copy, std::vector<std::string>& lost) const;

  Job& job_;
  const FileCopy& file_;
  WriterOptions options_;
  std::optional<Version> source_;
  std::vector<std::string> lost_;
  bool tags_unread_ = false;  // The source has some that the copy should have.
  unsigned offered_ = 0;      // Of Optional: those that a write has given.
  unsigned left_out_ = 0;     // Of Optional.
};

// The media type that goes with the extension of `key`, in any case. Empty if it is not known.
std::string_view ContentTypeOf(std::string_view key);

}  // namespace tidegate::transfer
