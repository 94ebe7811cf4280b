#include "gateway/s3/aws_chunked.h"

#include <charconv>

namespace tidegate::gateway {
namespace {

constexpr std::size_t kLongestLine = 1024;
constexpr int kMostTrailerLines = 8;

Error BadFraming(std::string_view problem) {
  return S3Error(400, "IncompleteBody", fmt::format("the aws-chunked body {}", problem));
}

Error BadTrailer() {
  return S3Error(400, "MalformedTrailerError", "the body's trailer is not one checksum");
}

}  // namespace

Status AwsChunkedDecoder::Add(std::string_view framed, const Sink& sink) {
  while (!framed.empty()) {
    if (state_ == State::kData) {
      const std::string_view data = framed.substr(0, left_);
      framed.remove_prefix(data.size());
      if (hasher_) hasher_->Add(data);
      TG_CHECK(sink(data));
      left_ -= data.size();
      if (left_ == 0) state_ = State::kDataEnd;
      continue;
    }
    const std::string_view part = framed.substr(0, framed.find('\n'));
    if (line_.size() + part.size() > kLongestLine) return BadFraming("has too long a line");
    line_ += part;
    if (part.size() == framed.size()) break;
    framed.remove_prefix(part.size() + 1);
    TG_CHECK(OnLine(std::exchange(line_, {})));
  }
  return {};
}

Status AwsChunkedDecoder::OnLine(std::string_view line) {
  if (state_ == State::kSize) return OnSize(internal::Trim(line));
  if (state_ == State::kDataEnd) {
    if (line != "\r") return BadFraming("has a chunk of another size than it states");
    state_ = State::kSize;
    return EndChunk();
  }
  // Clients differ in the empty lines that they put around a trailer.
  if (++trailer_lines_ > kMostTrailerLines) return BadTrailer();
  if (internal::Trim(line).empty()) return {};
  const std::size_t colon = line.find(':');
  if (colon == std::string_view::npos || colon == 0) return BadTrailer();
  NameValue field(internal::Lower(line.substr(0, colon)), internal::Trim(line.substr(colon + 1)));
  if (field.first == "x-amz-trailer-signature") {
    signature_ = std::move(field.second);
    return {};
  }
  return std::exchange(trailer_, std::move(field)).first.empty() ? Status() : BadTrailer();
}

Status AwsChunkedDecoder::OnSize(std::string_view line) {
  constexpr std::string_view kSignature = ";chunk-signature=";
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), left_, 16);
  const std::string_view rest = line.substr(static_cast<std::size_t>(end - line.data()));
  if (error != std::errc() || (chain_ ? !rest.starts_with(kSignature) : !rest.empty())) {
    return BadFraming("has a malformed chunk header");
  }
  if (chain_) {
    signature_ = rest.substr(kSignature.size());
    hasher_.emplace(internal::Hasher::Algorithm::kSha256);
  }
  state_ = left_ > 0 ? State::kData : State::kTrailer;
  return left_ > 0 ? Status() : EndChunk();
}

Status AwsChunkedDecoder::EndChunk() {
  if (!chain_ || !hasher_) return {};
  return chain_->CheckChunk(hasher_->Finish(), std::exchange(signature_, {}));
}

Result<NameValue> AwsChunkedDecoder::Finish() {
  if (state_ != State::kTrailer) return BadFraming("ends before its last chunk");
  TG_CHECK(OnLine(line_));
  if (chain_ && !trailer_.first.empty()) {
    const std::string text = fmt::format("{}:{}\n", trailer_.first, trailer_.second);
    TG_CHECK(chain_->CheckTrailer(internal::Sha256(text), signature_));
  }
  return trailer_;
}

}  // namespace tidegate::gateway
