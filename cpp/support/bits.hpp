// Scalar operations that C++ has no portable, always inlined form of.
#pragma once

#include <cstdint>

#include "support/inline.hpp"

#if VISCULL_MSVC
#include <intrin.h>
#endif

namespace viscull {

// One bit per lane.
using LaneBits = uint32_t;
inline constexpr LaneBits kAllLanes = 0xffff;

VISCULL_INLINE int lowest_bit(uint64_t bits) {
#if VISCULL_MSVC
  unsigned long index;
  _BitScanForward64(&index, bits);
  return int(index);
#else
  return __builtin_ctzll(bits);
#endif
}

VISCULL_INLINE void prefetch(const void* address) {
#if VISCULL_MSVC && defined(_M_ARM64)
  __prefetch(address);
#elif VISCULL_MSVC
  _mm_prefetch(static_cast<const char*>(address), _MM_HINT_T0);
#else
  __builtin_prefetch(address);
#endif
}

template <int count>
VISCULL_INLINE void prefetch_lines(const void* address) {
  for (int line = 0; line < count; ++line) prefetch(static_cast<const char*>(address) + 64 * line);
}

// `for (int lane : each_lane(bits))` visits the set bits, lowest first.
struct each_lane {
  LaneBits bits;

  VISCULL_INLINE each_lane begin() const { return *this; }
  VISCULL_INLINE each_lane end() const { return {0}; }
  VISCULL_INLINE bool operator!=(each_lane) const { return bits != 0; }
  VISCULL_INLINE int operator*() const { return lowest_bit(bits); }
  VISCULL_INLINE void operator++() { bits &= bits - 1; }
};

VISCULL_INLINE LaneBits first_lanes(int count) { return (1u << count) - 1; }

VISCULL_INLINE int count_lanes(LaneBits bits) {
#if VISCULL_MSVC && defined(__AVX2__)
  return int(__popcnt(bits));
#elif VISCULL_MSVC
  // MSVC's intrinsic always uses an instruction that the oldest x86-64 CPUs lack.
  bits -= bits >> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
  return int(((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24);
#else
  return __builtin_popcount(bits);
#endif
}

// Use this where the rounding error is needed. When GCC 12 vectorizes a conversion to float and
// back, it wrongly drops both.
VISCULL_INLINE float rounded_to_float(double value) {
  const volatile auto rounded = float(value);
  return rounded;
}

}  // namespace viscull
