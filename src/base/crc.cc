#include "base/checksum.h"

#include <array>
#include <bit>
#include <cstring>

#if defined(__x86_64__)
#include <wmmintrin.h>
#endif

// No library in Debian 12 has CRC-64/NVME, S3's default, and the other three come free with it. All
// are bit-reflected, so one of 32 bits works as one of 64 whose polynomial is multiplied by x^32.

namespace tidegate::internal {
namespace {

constexpr std::size_t kWordBytes = 8;

class CrcEngine {
 public:
  explicit CrcEngine(std::uint64_t polynomial) : polynomial_(polynomial) {
    for (std::size_t byte = 0; byte < 256; ++byte) {
      std::uint64_t crc = byte;
      for (auto& table : tables_) table[byte] = crc = TimesPowerOfX(crc, 8);
    }
  }

  std::uint64_t mask() const { return polynomial_ >> 32U == 0 ? 0xFFFFFFFF : ~std::uint64_t{0}; }

  std::uint64_t Update(std::uint64_t crc, std::string_view data) const {
#if defined(__x86_64__)
    if (data.size() >= 4 * kBlockBytes && __builtin_cpu_supports("pclmul")) crc = Fold(crc, data);
#endif
    return ByTable(crc, data);
  }

  // `crc` times x to the power of the bits in `count` bytes, by repeated squaring.
  std::uint64_t Shift(std::uint64_t crc, std::uint64_t count) const {
    for (std::uint64_t power = TimesPowerOfX(kOne, 8); count > 0; count >>= 1U) {
      if ((count & 1U) != 0) crc = Multiply(power, crc);
      power = Multiply(power, power);
    }
    return crc;
  }

 private:
  static constexpr std::uint64_t kOne = std::uint64_t{1} << 63U;

  std::uint64_t Multiply(std::uint64_t a, std::uint64_t b) const {
    std::uint64_t product = 0;
    for (; a != 0; a <<= 1U, b = TimesPowerOfX(b, 1)) product ^= (a >> 63U) * b;
    return product;
  }

  std::uint64_t TimesPowerOfX(std::uint64_t value, int power) const {
    for (; power > 0; --power) value = (value >> 1U) ^ ((value & 1U) * polynomial_);
    return value;
  }

  std::uint64_t ByTable(std::uint64_t crc, std::string_view data) const {
    while (std::endian::native == std::endian::little && data.size() >= kWordBytes) {
      std::uint64_t word = 0;
      std::memcpy(&word, data.data(), kWordBytes);
      word ^= crc;
      crc = 0;
      for (std::size_t i = kWordBytes; i-- > 0; word >>= 8U) crc ^= tables_[i][word & 0xFFU];
      data.remove_prefix(kWordBytes);
    }
    for (const char c : data) {
      crc = tables_[0][(crc ^ static_cast<unsigned char>(c)) & 0xFFU] ^ (crc >> 8U);
    }
    return crc;
  }

#if defined(__x86_64__)
  // NOLINTBEGIN(portability-simd-intrinsics): other processors use the tables.
  static constexpr std::size_t kBlockBytes = 16;

  // What the two halves of a block are multiplied by, to move it `bits` further on. A product of
  // reflected numbers comes out times x, hence one less.
  __m128i FactorsFor(int bits) const {
    return _mm_set_epi64x(static_cast<std::int64_t>(TimesPowerOfX(kOne, bits - 1)),
                          static_cast<std::int64_t>(TimesPowerOfX(kOne, bits + 63)));
  }

  [[gnu::target("pclmul")]] static __m128i MoveOnto(__m128i block, __m128i factors, __m128i onto) {
    return _mm_clmulepi64_si128(block, factors, 0x00) ^ _mm_clmulepi64_si128(block, factors, 0x11) ^
           onto;
  }

  // Takes whole rounds of four blocks from `data`, in four lanes, and reduces them to one block.
  [[gnu::target("pclmul")]] std::uint64_t Fold(std::uint64_t crc, std::string_view& data) const {
    const auto take = [&data] {
      __m128i block;
      std::memcpy(&block, data.data(), kBlockBytes);
      data.remove_prefix(kBlockBytes);
      return block;
    };
    __m128i first = take() ^ _mm_cvtsi64_si128(static_cast<std::int64_t>(crc));
    __m128i second = take();
    __m128i third = take();
    __m128i fourth = take();
    while (data.size() >= 4 * kBlockBytes) {
      first = MoveOnto(first, by_round_, take());
      second = MoveOnto(second, by_round_, take());
      third = MoveOnto(third, by_round_, take());
      fourth = MoveOnto(fourth, by_round_, take());
    }
    const __m128i last =
        MoveOnto(MoveOnto(MoveOnto(first, by_block_, second), by_block_, third), by_block_, fourth);
    return ByTable(0, {reinterpret_cast<const char*>(&last), kBlockBytes});
  }
  // NOLINTEND(portability-simd-intrinsics)
#endif

  std::uint64_t polynomial_;
  // By the number of zero bytes that follow a byte.
  std::array<std::array<std::uint64_t, 256>, kWordBytes> tables_{};
#if defined(__x86_64__)
  __m128i by_block_ = FactorsFor(128);
  __m128i by_round_ = FactorsFor(512);
#endif
};

const CrcEngine& EngineOf(CrcKind kind) {
  static const std::array kEngines = {CrcEngine(0xEDB88320), CrcEngine(0x82F63B78),
                                      CrcEngine(0xC96C5795D7870F42), CrcEngine(0x9A6C9329AC4BC9B5)};
  return kEngines.at(static_cast<std::size_t>(kind));
}

}  // namespace

std::uint64_t Crc(CrcKind kind, std::string_view data, std::uint64_t before) {
  const CrcEngine& engine = EngineOf(kind);
  return engine.Update(before ^ engine.mask(), data) ^ engine.mask();
}

std::uint64_t CrcOfBoth(CrcKind kind, std::uint64_t first, std::uint64_t second,
                        std::uint64_t second_size) {
  return EngineOf(kind).Shift(first, second_size) ^ second;
}

}  // namespace tidegate::internal
