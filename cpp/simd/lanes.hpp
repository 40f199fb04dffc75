// The vector type: sixteen lanes on every instruction set, held in one, two or four registers. One
// width means one memory layout and one version of each kernel. backend.hpp chooses the back
// end. Only this folder has vector intrinsics.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "simd/backend.hpp"
#include "support/bits.hpp"

namespace viscull::VISCULL_ISA {

// A vector is held in `kParts` registers, of `kNativeLanes` lanes each.
inline constexpr int kNativeLanes = backend::batch<float>::size;
inline constexpr int kParts = kLanes / kNativeLanes;

// Builds a vector or a mask from one expression per register, which is numbered `i`.
#define VISCULL_EACH_PART(Result, ...)                                  \
  Result result;                                                        \
  for (int i = 0; i < result.kCount; ++i) result.part[i] = __VA_ARGS__; \
  return result

template <int parts>
struct LaneMask {
  static constexpr int kCount = parts;
  backend::batch_bool<float> part[parts];

  VISCULL_INLINE LaneBits bits() const {
    LaneBits bits = 0;
    for (int i = 0; i < parts; ++i) bits |= LaneBits(part[i].mask()) << (i * kNativeLanes);
    return bits;
  }

  friend VISCULL_INLINE LaneMask operator&(const LaneMask& a, const LaneMask& b) {
    VISCULL_EACH_PART(LaneMask, a.part[i] & b.part[i]);
  }
  friend VISCULL_INLINE LaneMask operator|(const LaneMask& a, const LaneMask& b) {
    VISCULL_EACH_PART(LaneMask, a.part[i] | b.part[i]);
  }
  friend VISCULL_INLINE LaneMask clear_where(const LaneMask& where, const LaneMask& a) {
    VISCULL_EACH_PART(LaneMask, backend::bitwise_andnot(a.part[i], where.part[i]));
  }
};

template <class T, int parts = kParts>
struct Lanes {
  static constexpr int kCount = parts;
  using Native = backend::batch<T>;
  using Mask = LaneMask<parts>;
  Native part[parts];

  Lanes() = default;
  VISCULL_INLINE Lanes(T value) {
    for (Native& each : part) each = Native(value);
  }

  static VISCULL_INLINE Lanes load(const T* from) {
    VISCULL_EACH_PART(Lanes, Native::load_unaligned(from + i * kNativeLanes));
  }
  VISCULL_INLINE void store(T* to) const {
    for (int i = 0; i < parts; ++i) part[i].store_unaligned(to + i * kNativeLanes);
  }

#define VISCULL_ARITHMETIC(op)                                              \
  friend VISCULL_INLINE Lanes operator op(const Lanes& a, const Lanes& b) { \
    VISCULL_EACH_PART(Lanes, a.part[i] op b.part[i]);                       \
  }
#define VISCULL_COMPARISON(op)                                                        \
  friend VISCULL_INLINE Mask operator op(const Lanes& a, const Lanes& b) {            \
    VISCULL_EACH_PART(Mask, backend::batch_bool_cast<float>(a.part[i] op b.part[i])); \
  }
  VISCULL_ARITHMETIC(+)
  VISCULL_ARITHMETIC(-)
  VISCULL_ARITHMETIC(*)
#if XSIMD_WITH_NEON
  // xsimd only estimates it, whereas the kernels' error bounds count on one rounding.
  friend VISCULL_INLINE Lanes operator/(const Lanes& a, const Lanes& b) {
    VISCULL_EACH_PART(Lanes, vdivq_f32(a.part[i], b.part[i]));
  }
#else
  VISCULL_ARITHMETIC(/)
#endif
  VISCULL_ARITHMETIC(&)
  VISCULL_ARITHMETIC(|)
  VISCULL_ARITHMETIC(^)
  VISCULL_COMPARISON(<)
  VISCULL_COMPARISON(<=)
  VISCULL_COMPARISON(>)
  VISCULL_COMPARISON(>=)
  VISCULL_COMPARISON(==)
  VISCULL_COMPARISON(!=)
#undef VISCULL_ARITHMETIC
#undef VISCULL_COMPARISON

  friend VISCULL_INLINE Lanes operator-(const Lanes& a) { VISCULL_EACH_PART(Lanes, -a.part[i]); }
  friend VISCULL_INLINE Lanes operator~(const Lanes& a) { VISCULL_EACH_PART(Lanes, ~a.part[i]); }
  friend VISCULL_INLINE Lanes operator<<(const Lanes& a, int by) {
    VISCULL_EACH_PART(Lanes, a.part[i] << by);
  }
  friend VISCULL_INLINE Lanes operator>>(const Lanes& a, int by) {
    VISCULL_EACH_PART(Lanes, a.part[i] >> by);
  }

  // With a NaN, min and max differ between instruction sets: callers mask such lanes out.
  friend VISCULL_INLINE Lanes min(const Lanes& a, const Lanes& b) {
    VISCULL_EACH_PART(Lanes, backend::min(a.part[i], b.part[i]));
  }
  friend VISCULL_INLINE Lanes max(const Lanes& a, const Lanes& b) {
    VISCULL_EACH_PART(Lanes, backend::max(a.part[i], b.part[i]));
  }
  friend VISCULL_INLINE Lanes abs(const Lanes& a) {
    VISCULL_EACH_PART(Lanes, backend::abs(a.part[i]));
  }
  // a * b + c
  friend VISCULL_INLINE Lanes fma(const Lanes& a, const Lanes& b, const Lanes& c) {
    VISCULL_EACH_PART(Lanes, backend::fma(a.part[i], b.part[i], c.part[i]));
  }
  friend VISCULL_INLINE Lanes select(const Mask& where, const Lanes& a, const Lanes& b) {
    VISCULL_EACH_PART(Lanes, backend::select(typed(where, i), a.part[i], b.part[i]));
  }

  // keep_where() gives zero outside the mask, and clear_where() inside it. Both are cheaper than a
  // select.
#if XSIMD_WITH_AVX512F || VISCULL_SCALAR
  friend VISCULL_INLINE Lanes keep_where(const Mask& where, const Lanes& a) {
    return select(where, a, T(0));
  }
  friend VISCULL_INLINE Lanes clear_where(const Mask& where, const Lanes& a) {
    return select(where, T(0), a);
  }
#else
  friend VISCULL_INLINE Lanes keep_where(const Mask& where, const Lanes& a) {
    VISCULL_EACH_PART(Lanes, a.part[i] & as_bits(where, i));
  }
  friend VISCULL_INLINE Lanes clear_where(const Mask& where, const Lanes& a) {
    VISCULL_EACH_PART(Lanes, backend::bitwise_andnot(a.part[i], as_bits(where, i)));
  }
  static VISCULL_INLINE Native as_bits(const Mask& where, int i) {
#if XSIMD_WITH_NEON
    return backend::bitwise_cast<T>(backend::batch<uint32_t>(where.part[i].data));
#else
    return backend::bitwise_cast<T>(backend::batch<float>(where.part[i].data));
#endif
  }
#endif

  static VISCULL_INLINE backend::batch_bool<T> typed(const Mask& where, int i) {
    return backend::batch_bool_cast<T>(where.part[i]);
  }
};

using Mask = LaneMask<kParts>;
using Float = Lanes<float>;
using Int = Lanes<int32_t>;

// One register's share of the lanes, for work that keeps too many values alive to take all at once.
using FloatPart = Lanes<float, 1>;
using IntPart = Lanes<int32_t, 1>;
using MaskPart = LaneMask<1>;

template <int parts>
using Ints = Lanes<int32_t, parts>;
template <int parts>
using Floats = Lanes<float, parts>;

VISCULL_INLINE Mask mask_of(LaneBits bits) {
#if XSIMD_WITH_AVX512F
  return {{backend::batch_bool<float>(__mmask16(bits))}};
#else
  static constexpr int32_t kBit[kLanes] = {1,   2,   4,    8,    16,   32,   64,    128,
                                           256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
  return (Int(int32_t(bits)) & Int::load(kBit)) == Int::load(kBit);
#endif
}

// Rounds toward zero.
template <int parts>
VISCULL_INLINE Ints<parts> to_int(const Floats<parts>& a) {
  VISCULL_EACH_PART(Ints<parts>, backend::batch_cast<int32_t>(a.part[i]));
}

template <int parts>
VISCULL_INLINE Floats<parts> to_float(const Ints<parts>& a) {
  VISCULL_EACH_PART(Floats<parts>, backend::batch_cast<float>(a.part[i]));
}

VISCULL_INLINE Int float_bits(const Float& a) {
  VISCULL_EACH_PART(Int, backend::bitwise_cast<int32_t>(a.part[i]));
}

VISCULL_INLINE Float float_from_bits(const Int& a) {
  VISCULL_EACH_PART(Float, backend::bitwise_cast<float>(a.part[i]));
}

VISCULL_INLINE Float sqrt(const Float& a) {
#if XSIMD_WITH_NEON
  // xsimd only estimates it.
  VISCULL_EACH_PART(Float, vsqrtq_f32(a.part[i]));
#else
  VISCULL_EACH_PART(Float, backend::sqrt(a.part[i]));
#endif
}

VISCULL_INLINE Float gather(const float* from, const Int& indices) {
  VISCULL_EACH_PART(Float, Float::Native::gather(from, indices.part[i]));
}

// A gather whose indices rise by at most 1 from lane to lane. It may read sixteen from any of them.
VISCULL_INLINE Float load_nearby(const float* from, const Int& indices) {
#if XSIMD_WITH_AVX2
  const auto permuted = [&](Int::Native chosen) {
    const int32_t first = chosen.first();
#if XSIMD_WITH_AVX512F
    return _mm512_permutexvar_ps(chosen - first, _mm512_loadu_ps(from + first));
#else
    return _mm256_permutevar8x32_ps(_mm256_loadu_ps(from + first), chosen - first);
#endif
  };
  VISCULL_EACH_PART(Float, permuted(indices.part[i]));
#else
  return gather(from, indices);
#endif
}

// Flips the sign of `a` where `b` is negative.
VISCULL_INLINE FloatPart times_sign(const FloatPart& a, const FloatPart& b) {
  return a ^ (b & -0.f);
}

VISCULL_INLINE float reduce_min(const Float& a) {
  Float::Native folded = a.part[0];
  for (int i = 1; i < kParts; ++i) folded = backend::min(folded, a.part[i]);
#if XSIMD_WITH_AVX512F
  return _mm512_reduce_min_ps(folded);
#elif XSIMD_WITH_AVX2
  __m128 four = _mm_min_ps(_mm256_castps256_ps128(folded), _mm256_extractf128_ps(folded, 1));
  four = _mm_min_ps(four, _mm_movehl_ps(four, four));
  return _mm_cvtss_f32(_mm_min_ss(four, _mm_movehdup_ps(four)));
#else
  return backend::reduce_min(folded);
#endif
}

VISCULL_INLINE int32_t reduce_min(const Int& a) {
  Int::Native folded = a.part[0];
  for (int i = 1; i < kParts; ++i) folded = backend::min(folded, a.part[i]);
#if XSIMD_WITH_AVX512F
  return _mm512_reduce_min_epi32(folded);
#elif XSIMD_WITH_AVX2
  __m128i four = _mm_min_epi32(_mm256_castsi256_si128(folded), _mm256_extracti128_si256(folded, 1));
  four = _mm_min_epi32(four, _mm_shuffle_epi32(four, 0x4e));
  return _mm_cvtsi128_si32(_mm_min_epi32(four, _mm_shuffle_epi32(four, 0xb1)));
#else
  return backend::reduce_min(folded);
#endif
}

// a * xs + b * ys + c * zs + d, worked out in float64.
VISCULL_INLINE FloatPart linear_in_double(double a, const double* xs, double b, const double* ys,
                                          double c, const double* zs, double d) {
#if VISCULL_WASM
  VISCULL_EACH_PART(FloatPart, backend::linear_in_double(a, xs, b, ys, c, zs, d));
#elif VISCULL_SCALAR
  float values[kNativeLanes];
  for (int i = 0; i < kNativeLanes; ++i)
    values[i] = float(a * xs[i] + (b * ys[i] + (c * zs[i] + d)));
  return FloatPart::load(values);
#else
  using Double = backend::batch<double>;
  const auto half = [&](int first) {
    const auto term = [&](double factor, const double* values, Double sum) {
      return backend::fma(Double::load_unaligned(values + first), Double(factor), sum);
    };
    return term(a, xs, term(b, ys, term(c, zs, Double(d))));
  };
  const Double low = half(0), high = half(Double::size);
#if XSIMD_WITH_AVX512F
  VISCULL_EACH_PART(FloatPart, _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)),
                                                  _mm512_cvtpd_ps(high), 1));
#elif XSIMD_WITH_AVX2
  VISCULL_EACH_PART(FloatPart, _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low)));
#elif XSIMD_WITH_NEON
  VISCULL_EACH_PART(FloatPart, vcvt_high_f32_f64(vcvt_f32_f64(low), high));
#else
  VISCULL_EACH_PART(FloatPart, _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high)));
#endif
#endif
}

// In each lane, the whole part of start + slope * lane, worked out in float64 and clamped to the
// range from 0 to `limit`.
VISCULL_INLINE Int whole_steps(double start, double slope, double limit) {
#if XSIMD_WITH_AVX2
  using Double = backend::batch<double>;
  static constexpr double kNumbers[kLanes] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const auto half = [&](int number) {
    const Double values = backend::fma(Double::load_unaligned(kNumbers + number * Double::size),
                                       Double(slope), Double(start));
    return backend::min(backend::max(values, Double(0)), Double(limit));
  };
#endif
#if XSIMD_WITH_AVX512F
  VISCULL_EACH_PART(Int, _mm512_inserti32x8(_mm512_castsi256_si512(_mm512_cvttpd_epi32(half(0))),
                                            _mm512_cvttpd_epi32(half(1)), 1));
#elif XSIMD_WITH_AVX2
  VISCULL_EACH_PART(Int, _mm256_set_m128i(_mm256_cvttpd_epi32(half(2 * i + 1)),
                                          _mm256_cvttpd_epi32(half(2 * i))));
#elif VISCULL_WASM
  VISCULL_EACH_PART(Int, backend::whole_steps(start, slope, limit, i * kNativeLanes));
#else
  int32_t values[kLanes];
  for (int lane = 0; lane < kLanes; ++lane)
    values[lane] = int32_t(viscull::min(viscull::max(start + slope * lane, 0.), limit));
  return Int::load(values);
#endif
}

// Bit i of each word is set where i >= floor(first) and i <= 31 - floor(trailing).
// The counts may have any size or sign.
VISCULL_INLINE Int bit_run(const Float& first, const Float& trailing) {
#if XSIMD_WITH_AVX2
  // These shifts give zero for a count past 31, and a conversion that overflows gives such a count.
  const Int low = to_int(max(first, 0.f)), high = to_int(max(trailing, 0.f));
  const Int::Native ones(-1);
#if XSIMD_WITH_AVX512F
  VISCULL_EACH_PART(Int, _mm512_and_si512(_mm512_sllv_epi32(ones, low.part[i]),
                                          _mm512_srlv_epi32(ones, high.part[i])));
#else
  VISCULL_EACH_PART(Int, _mm256_and_si256(_mm256_sllv_epi32(ones, low.part[i]),
                                          _mm256_srlv_epi32(ones, high.part[i])));
#endif
#elif VISCULL_WASM
  VISCULL_EACH_PART(Int, backend::bit_run(first.part[i], trailing.part[i]));
#else
  const auto ones_from = [](const Int& bit) {
#if XSIMD_WITH_NEON
    VISCULL_EACH_PART(Int, vshlq_s32(vdupq_n_s32(-1), bit.part[i]));
#elif VISCULL_SCALAR
    int32_t words[kLanes];
    bit.store(words);
    for (int32_t& word : words) word = int32_t(~uint64_t(0) << word);
    return Int::load(words);
#else
    // SSE2 has no shift per lane. But the word is -2^bit, which is made in a float's exponent.
    const Int power = (bit + (127 - 256)) << 23;
    Int word;
    for (int i = 0; i < kParts; ++i)
      word.part[i] = _mm_cvttps_epi32(_mm_castsi128_ps(power.part[i]));
    return word & ((bit - 32) >> 31);
#endif
  };
  const auto whole = [](const Float& count) { return to_int(min(max(count, 0.f), 32.f)); };
  return ones_from(whole(first)) & ~ones_from(32 - whole(trailing));
#endif
}

// Treats each run of four words as a 4 x 4 matrix of bytes, and transposes it.
VISCULL_INLINE Int transpose_bytes(const Int& words) {
#if XSIMD_WITH_AVX2 || XSIMD_WITH_NEON
  static constexpr int32_t kOrder[kLanes] = {0x0c080400, 0x0d090501, 0x0e0a0602, 0x0f0b0703,
                                             0x0c080400, 0x0d090501, 0x0e0a0602, 0x0f0b0703,
                                             0x0c080400, 0x0d090501, 0x0e0a0602, 0x0f0b0703,
                                             0x0c080400, 0x0d090501, 0x0e0a0602, 0x0f0b0703};
  const Int::Native order = Int::Native::load_unaligned(kOrder);
#endif
#if XSIMD_WITH_AVX512F
  VISCULL_EACH_PART(Int, _mm512_shuffle_epi8(words.part[i], order));
#elif XSIMD_WITH_AVX2
  VISCULL_EACH_PART(Int, _mm256_shuffle_epi8(words.part[i], order));
#elif XSIMD_WITH_NEON
  VISCULL_EACH_PART(Int, vreinterpretq_s32_u8(vqtbl1q_u8(vreinterpretq_u8_s32(words.part[i]),
                                                         vreinterpretq_u8_s32(order))));
#elif VISCULL_WASM
  VISCULL_EACH_PART(Int, backend::transpose_bytes(words.part[i]));
#elif VISCULL_SCALAR
  int32_t from[kLanes], to[kLanes] = {};
  words.store(from);
  for (int word = 0; word < kLanes; ++word) {
    for (int byte = 0; byte < 4; ++byte)
      to[word] |= (from[word / 4 * 4 + byte] >> 8 * (word % 4) & 255) << 8 * byte;
  }
  return Int::load(to);
#else
  const auto zip_halves = [](__m128i a) { return _mm_unpacklo_epi8(a, _mm_srli_si128(a, 8)); };
  VISCULL_EACH_PART(Int, zip_halves(zip_halves(words.part[i])));
#endif
}

// A window is four rows of four values, `stride` apart.
VISCULL_INLINE Float load_window(const float* from, size_t stride) {
#if XSIMD_WITH_AVX2
  const auto two_rows = [&](int row) {
    return _mm256_loadu2_m128(from + (row + 1) * stride, from + row * stride);
  };
#endif
#if XSIMD_WITH_AVX512F
  VISCULL_EACH_PART(Float, _mm512_insertf32x8(_mm512_castps256_ps512(two_rows(0)), two_rows(2), 1));
#elif XSIMD_WITH_AVX2
  VISCULL_EACH_PART(Float, two_rows(2 * i));
#else
  VISCULL_EACH_PART(Float, Float::Native::load_unaligned(from + i * stride));
#endif
}

VISCULL_INLINE void store_window(float* to, size_t stride, const Float& values) {
#if XSIMD_WITH_AVX2
  const auto two_rows = [&](int row, __m256 rows) {
    _mm256_storeu2_m128(to + (row + 1) * stride, to + row * stride, rows);
  };
#endif
#if XSIMD_WITH_AVX512F
  two_rows(0, _mm512_castps512_ps256(values.part[0]));
  two_rows(2, _mm512_extractf32x8_ps(values.part[0], 1));
#elif XSIMD_WITH_AVX2
  for (int i = 0; i < kParts; ++i) two_rows(2 * i, values.part[i]);
#else
  for (int i = 0; i < kParts; ++i) values.part[i].store_unaligned(to + i * stride);
#endif
}

// Four values, each repeated along one row of a window.
VISCULL_INLINE Float load_along_rows(const float* from) {
#if XSIMD_WITH_AVX512F
  const __m512i rows = _mm512_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3);
  VISCULL_EACH_PART(Float, _mm512_permutexvar_ps(rows, _mm512_broadcast_f32x4(_mm_loadu_ps(from))));
#elif XSIMD_WITH_AVX2
  VISCULL_EACH_PART(
      Float, _mm256_blend_ps(_mm256_set1_ps(from[2 * i]), _mm256_set1_ps(from[2 * i + 1]), 0xf0));
#else
  VISCULL_EACH_PART(Float, Float::Native(from[i]));
#endif
}

// The column and the row of each lane in a window, times `step`.
template <class T, int step = 1>
VISCULL_INLINE Lanes<T> lane_columns() {
  static constexpr T kValues[kLanes] = {0, step, 2 * step, 3 * step, 0, step, 2 * step, 3 * step,
                                        0, step, 2 * step, 3 * step, 0, step, 2 * step, 3 * step};
  return Lanes<T>::load(kValues);
}

template <class T, int step = 1>
VISCULL_INLINE Lanes<T> lane_rows() {
  static constexpr T kValues[kLanes] = {0,        0,        0,        0,        step,     step,
                                        step,     step,     2 * step, 2 * step, 2 * step, 2 * step,
                                        3 * step, 3 * step, 3 * step, 3 * step};
  return Lanes<T>::load(kValues);
}

// The column and the row of each lane in half a block, which is two rows of eight pixels.
VISCULL_INLINE Float half_block_columns() {
  static constexpr float kValues[kLanes] = {0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7};
  return Float::load(kValues);
}

VISCULL_INLINE Float half_block_rows() {
  static constexpr float kValues[kLanes] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};
  return Float::load(kValues);
}

template <class T>
VISCULL_INLINE Lanes<T> lane_numbers() {
  static constexpr T kValues[kLanes] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return Lanes<T>::load(kValues);
}

// Writes the chosen lanes side by side and returns their end. There must be room for all sixteen.
VISCULL_INLINE int32_t* compress(int32_t* to, const Int& values, LaneBits chosen) {
#if XSIMD_WITH_AVX512F
  _mm512_storeu_si512(to, _mm512_maskz_compress_epi32(__mmask16(chosen), values.part[0]));
  return to + _mm_popcnt_u32(chosen);
#elif XSIMD_WITH_AVX2
  struct Permutations {
    uint64_t of[256];
  };
  static constexpr Permutations kPermutations = [] {
    Permutations permutations{};
    for (int bits = 0; bits < 256; ++bits) {
      for (int lane = 7; lane >= 0; --lane) {
        if (bits >> lane & 1) permutations.of[bits] = permutations.of[bits] << 8 | uint64_t(lane);
      }
    }
    return permutations;
  }();
  for (int i = 0; i < kParts; ++i) {
    const LaneBits bits = chosen >> (8 * i) & 255;
    const __m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(int64_t(kPermutations.of[bits])));
    Int::Native(_mm256_permutevar8x32_epi32(values.part[i], order)).store_unaligned(to);
    to += _mm_popcnt_u32(bits);
  }
  return to;
#else
  int32_t stored[kLanes];
  values.store(stored);
  for (; chosen; chosen &= chosen - 1) *to++ = stored[lowest_bit(chosen)];
  return to;
#endif
}

// Undoes compress, with zero in the other lanes.
VISCULL_INLINE Int expand(const int32_t* from, LaneBits chosen) {
#if XSIMD_WITH_AVX512F
  VISCULL_EACH_PART(Int, _mm512_maskz_expandloadu_epi32(__mmask16(chosen), from));
#else
  if (chosen == kAllLanes) return Int::load(from);
  int32_t stored[kLanes] = {};
  for (const int lane : each_lane{chosen}) stored[lane] = *from++;
  return Int::load(stored);
#endif
}

#undef VISCULL_EACH_PART

}  // namespace viscull::VISCULL_ISA
