#include "providers/azure/azure_digest.h"

#include <charconv>
#include <utility>

#include "base/status.h"

namespace tidegate::internal::azure {
namespace {

constexpr std::string_view kMd5Lead = "md5:";

std::string Md5InChecksum(std::string_view checksum) {
  std::string digest;
  for (std::size_t at = kMd5Lead.size(); at + 1 < checksum.size(); at += 2) {
    unsigned char byte = 0;
    std::from_chars(checksum.data() + at, checksum.data() + at + 2, byte, 16);
    digest += static_cast<char>(byte);
  }
  return digest;
}

}  // namespace

Task<Status> BlobDigest::AwaitTurn(std::uint64_t offset, Cancellation cancel) {
  while (!skipped_ && hashed_ < offset) TG_AWAIT_CHECK(advanced_.Wait(cancel));
  co_return Status();
}

Task<Status> BlobDigest::Add(std::uint64_t offset, Body data, Cancellation cancel) {
  TG_AWAIT_CHECK(AwaitTurn(offset, std::move(cancel)));
  if (skipped_) co_return Status();
  const auto hash = [&] {
    data.Scan([this](std::string_view piece) { hasher_.Add(piece); });
    return data.status();
  };
  TG_AWAIT_CHECK(RunBlocking(loop_, hash));
  hashed_ += data.size();
  advanced_.NotifyAll();
  co_return Status();
}

void BlobDigest::Skip() {
  skipped_ = true;
  advanced_.NotifyAll();
}

Result<std::string> BlobDigest::Finish() {
  const std::string expected = Md5InChecksum(expected_);
  if (!found_) found_ = skipped_ ? expected : hasher_.Finish();
  if (expected.empty() || expected == *found_) return Base64(*found_);
  return MakeError(Code::kFailed, "the bytes are damaged: the store states {}, but they have {}{}",
                   expected_, kMd5Lead, Hex(*found_));
}

}  // namespace tidegate::internal::azure
