// The vector type's back end in WebAssembly's 128-bit SIMD. The names are those of xsimd, so that
// lanes.hpp is written once. Some of WebAssembly's instructions take many of the CPU's, to get the
// same NaNs and overflows everywhere. This file avoids those.
#pragma once

#include <wasm_simd128.h>

#include <cstdint>
#include <type_traits>

#include "support/inline.hpp"

namespace viscull::VISCULL_ISA::backend {

// All of a lane's bits are set where it is true.
struct Bools {
  v128_t data;

  VISCULL_INLINE unsigned mask() const { return wasm_i32x4_bitmask(data); }
  VISCULL_INLINE Bools operator&(Bools b) const { return {data & b.data}; }
  VISCULL_INLINE Bools operator|(Bools b) const { return {data | b.data}; }
};

template <class T>
using batch_bool = Bools;

template <class T>
struct batch {
  static constexpr int size = 4;
  // Clang's vector types, whose operators are single instructions.
  using Values [[gnu::vector_size(16)]] = T;
  // Integers wrap around. Lanes that are masked out may well overflow.
  using Wrapping [[gnu::vector_size(16)]] = std::conditional_t<std::is_integral_v<T>, uint32_t, T>;
  v128_t data;

  batch() = default;
  VISCULL_INLINE batch(v128_t bits) : data(bits) {}
  VISCULL_INLINE explicit batch(T value) : data(v128_t(Values{value, value, value, value})) {}

  static VISCULL_INLINE batch load_unaligned(const T* from) { return wasm_v128_load(from); }
  VISCULL_INLINE void store_unaligned(T* to) const { wasm_v128_store(to, data); }
  static VISCULL_INLINE batch gather(const T* from, const batch<int32_t>& indices) {
    const v128_t at = indices.data;
    return v128_t(Values{from[at[0]], from[at[1]], from[at[2]], from[at[3]]});
  }

#define VISCULL_OPERATOR(Result, Operand, op)          \
  VISCULL_INLINE Result operator op(batch b) const {   \
    return {v128_t(Operand(data) op Operand(b.data))}; \
  }
  VISCULL_OPERATOR(batch, Wrapping, +)
  VISCULL_OPERATOR(batch, Wrapping, -)
  VISCULL_OPERATOR(batch, Wrapping, *)
  VISCULL_OPERATOR(batch, Values, /)
  VISCULL_OPERATOR(batch, v128_t, &)
  VISCULL_OPERATOR(batch, v128_t, |)
  VISCULL_OPERATOR(batch, v128_t, ^)
  VISCULL_OPERATOR(Bools, Values, <)
  VISCULL_OPERATOR(Bools, Values, <=)
  VISCULL_OPERATOR(Bools, Values, >)
  VISCULL_OPERATOR(Bools, Values, >=)
  VISCULL_OPERATOR(Bools, Values, ==)
  VISCULL_OPERATOR(Bools, Values, !=)
#undef VISCULL_OPERATOR

  VISCULL_INLINE batch operator-() const { return v128_t(-Wrapping(data)); }
  VISCULL_INLINE batch operator~() const { return ~data; }
  VISCULL_INLINE batch operator<<(int by) const { return wasm_i32x4_shl(data, by); }
  VISCULL_INLINE batch operator>>(int by) const { return wasm_i32x4_shr(data, by); }
};

using Float4 = batch<float>;
using Int4 = batch<int32_t>;

// pmin and pmax are x86's min and max, and treat a NaN as the scalar back end does.
VISCULL_INLINE Float4 min(Float4 a, Float4 b) { return wasm_f32x4_pmin(a.data, b.data); }
VISCULL_INLINE Float4 max(Float4 a, Float4 b) { return wasm_f32x4_pmax(a.data, b.data); }
VISCULL_INLINE Int4 min(Int4 a, Int4 b) { return wasm_i32x4_min(a.data, b.data); }
VISCULL_INLINE Int4 max(Int4 a, Int4 b) { return wasm_i32x4_max(a.data, b.data); }
VISCULL_INLINE Float4 abs(Float4 a) { return wasm_f32x4_abs(a.data); }
VISCULL_INLINE Int4 abs(Int4 a) { return wasm_i32x4_abs(a.data); }
VISCULL_INLINE Float4 sqrt(Float4 a) { return wasm_f32x4_sqrt(a.data); }

template <class T>
VISCULL_INLINE batch<T> fma(batch<T> a, batch<T> b, batch<T> c) {
  return a * b + c;
}

template <class T>
VISCULL_INLINE T reduce_min(batch<T> a) {
  a = min(a, batch<T>(wasm_i32x4_shuffle(a.data, a.data, 2, 3, 0, 1)));
  a = min(a, batch<T>(wasm_i32x4_shuffle(a.data, a.data, 1, 0, 3, 2)));
  return typename batch<T>::Values(a.data)[0];
}

template <class T>
VISCULL_INLINE batch<T> select(Bools where, batch<T> a, batch<T> b) {
  return wasm_v128_bitselect(a.data, b.data, where.data);
}

template <class Vector>
VISCULL_INLINE Vector bitwise_andnot(Vector a, Vector b) {
  return {wasm_v128_andnot(a.data, b.data)};
}

template <class T>
VISCULL_INLINE Bools batch_bool_cast(Bools a) {
  return a;
}

template <class To, class From>
VISCULL_INLINE batch<To> bitwise_cast(batch<From> a) {
  return a.data;
}

// A float that does not fit an integer saturates, as on Arm.
template <class To, class From>
VISCULL_INLINE batch<To> batch_cast(batch<From> a) {
  return std::is_integral_v<To> ? wasm_i32x4_trunc_sat_f32x4(a.data)
                                : wasm_f32x4_convert_i32x4(a.data);
}

// The rest are one register's share of the functions in lanes.hpp that have these names.

using Double2 [[gnu::vector_size(16)]] = double;

VISCULL_INLINE Float4 linear_in_double(double a, const double* xs, double b, const double* ys,
                                       double c, const double* zs, double d) {
  const auto half = [&](int first) {
    const auto load = [&](const double* values) { return Double2(wasm_v128_load(values + first)); };
    return wasm_f32x4_demote_f64x2_zero(v128_t(a * load(xs) + (b * load(ys) + (c * load(zs) + d))));
  };
  return wasm_i64x2_shuffle(half(0), half(2), 0, 2);
}

VISCULL_INLINE Int4 whole_steps(double start, double slope, double limit, int first_lane) {
  const auto half = [&](double lane) {
    const auto values = v128_t(start + slope * Double2{lane, lane + 1});
    const v128_t clamped =
        wasm_f64x2_pmin(wasm_f64x2_splat(limit), wasm_f64x2_pmax(wasm_f64x2_splat(0), values));
    // Adding 2^52 leaves a whole number in the low word.
    return v128_t(Double2(wasm_f64x2_floor(clamped)) + 0x1p52);
  };
  return wasm_i32x4_shuffle(half(first_lane), half(first_lane + 2), 0, 2, 4, 6);
}

// There is no shift per lane, so each byte of a word looks its bits up by its share of the count.
VISCULL_INLINE Int4 bit_run(Float4 first, Float4 trailing) {
  const auto look_up = [](Float4 count, v128_t bits_before_byte, v128_t table) {
    const Float4 whole = wasm_f32x4_floor(min(max(Float4(0.f), count), Float4(32.f)).data);
    // Adding 2^23 leaves a whole number in the low byte.
    const v128_t low = (whole + Float4(0x1p23f)).data;
    const v128_t spread =
        wasm_i8x16_shuffle(low, low, 0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12, 12, 12);
    // An index past the table gives 0.
    return wasm_i8x16_swizzle(table, wasm_u8x16_sub_sat(spread, bits_before_byte));
  };
  return look_up(first, wasm_u32x4_const_splat(0x18100800),
                 wasm_u64x2_const(0x80c0e0f0f8fcfeff, 0)) &
         look_up(trailing, wasm_u32x4_const_splat(0x00081018),
                 wasm_u64x2_const(0x0103070f1f3f7fff, 0));
}

VISCULL_INLINE Int4 transpose_bytes(Int4 words) {
  return wasm_i8x16_shuffle(words.data, words.data, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7,
                            11, 15);
}

}  // namespace viscull::VISCULL_ISA::backend
