#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tidegate/bytes.h"
#include "tidegate/future.h"
#include "tidegate/object.h"
#include "tidegate/options.h"

namespace tidegate {

// What the object of an upload will have besides its bytes. As PutOptions.
struct UploadOptions {
  std::string content_type{};
  Metadata metadata{};
  ContentHeaders content_headers{};
  Tags tags{};
  std::string storage_class{};
  Timeout timeout{};  // For Store::BeginUpload alone.
  std::string acl{};
};

struct CompleteOptions {
  Condition condition{};  // As for a Put. If it does not hold, the upload stays open.
  Timeout timeout{};
};

// The receipt for a part that the store holds. Any handle of the same upload takes it.
struct UploadedPart {
  int number = 0;
  std::uint64_t size = 0;
  std::string tag{};  // Opaque, printable ASCII.

  friend bool operator==(const UploadedPart&, const UploadedPart&) = default;
};

// An upload that has been neither completed nor aborted.
struct UploadInfo {
  std::string key{};  // Relative to the store's URL.
  // For Store::ResumeUpload. On S3 it is only the start of MultipartUpload::id(), since the store
  // does not list what a lost reply is settled by. It then serves for ListParts and Abort alone.
  std::string id{};
  std::chrono::system_clock::time_point started{};
};

// An object that is written in numbered parts, in any order and from any process. Nothing is
// visible until Complete succeeds. Thread-safe and cheap to copy; it keeps its Client open.
//
// Unlike a Writer's, this upload outlives its handle and its process: the store keeps its parts
// until Complete or Abort. After either, PutPart and ListParts fail with Code::kNotFound, except on
// Azure, which knows of no uploads, and drops all parts of a key at any write to that key.
class MultipartUpload {
 public:
  const std::string& key() const;
  // For Store::ResumeUpload. Printable ASCII. It holds no credential, but may hold the
  // UploadOptions.
  const std::string& id() const;

  // Stores part `number`, from 1 to StoreTraits::max_parts, in place of any earlier one, whose
  // receipt must not be used any more. Calls run side by side, and each holds its `data` until it
  // ends, so the caller bounds the memory. A failed call may be repeated.
  Future<UploadedPart> PutPart(int number, Bytes data, CallOptions options = {}) const;

  // The parts that the store holds, by rising number.
  Future<std::vector<UploadedPart>> ListParts(CallOptions options = {}) const;

  // Publishes `parts`, joined by rising number, and discards all others. There is at least one, the
  // numbers may have gaps, and the sizes must suit StoreTraits. A lost reply is settled as that of
  // a conditional Put is. On a remote store, repeating a call that has published the object
  // succeeds, from any process, until the object is replaced.
  Future<PutResult> Complete(std::vector<UploadedPart> parts, CompleteOptions options = {}) const;

  // Removes the parts, and never an object. It succeeds if the upload is already gone.
  // Code::kUnsupported on Azure, which drops the parts by itself after a week.
  Future<void> Abort(CallOptions options = {}) const;

 private:
  friend struct internal::Access;
  struct State;
  explicit MultipartUpload(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace tidegate
