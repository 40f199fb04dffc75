// The vector type's back end in plain C++, for CPUs that have no other, and as a check on those
// that do. A "register" is an array of four values. The names are those of xsimd, so that
// lanes.hpp is written once.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "support/inline.hpp"

namespace viscull::VISCULL_ISA::backend {

inline constexpr int kSize = 4;

template <class Result, class Function>
Result generate(Function function) {
  Result result;
  for (int i = 0; i < kSize; ++i) result.at[i] = function(i);
  return result;
}
#define VISCULL_LANEWISE(Result, ...) return generate<Result>([&](int i) { return __VA_ARGS__; })

struct Bools {
  bool at[kSize];

  unsigned mask() const { return at[0] | at[1] << 1 | at[2] << 2 | at[3] << 3; }
  Bools operator&(const Bools& b) const { VISCULL_LANEWISE(Bools, at[i] && b.at[i]); }
  Bools operator|(const Bools& b) const { VISCULL_LANEWISE(Bools, at[i] || b.at[i]); }
};

template <class T>
using batch_bool = Bools;

template <class T>
struct batch {
  static constexpr int size = kSize;
  T at[kSize];

  batch() = default;
  explicit batch(T value) : at{value, value, value, value} {}

  static batch load_unaligned(const T* from) { VISCULL_LANEWISE(batch, from[i]); }
  void store_unaligned(T* to) const { std::memcpy(to, at, sizeof at); }
  static batch gather(const T* from, const batch<int32_t>& indices) {
    VISCULL_LANEWISE(batch, from[indices.at[i]]);
  }

  // Integers wrap around, as they do in a register. Lanes that are masked out may well overflow.
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint32_t, T>;
  uint32_t bits(int i) const { return std::bit_cast<uint32_t>(at[i]); }

#define VISCULL_ARITHMETIC(op)                                        \
  batch operator op(const batch& b) const {                           \
    VISCULL_LANEWISE(batch, T(Wrapping(at[i]) op Wrapping(b.at[i]))); \
  }
#define VISCULL_BITWISE(op)                                          \
  batch operator op(const batch& b) const {                          \
    VISCULL_LANEWISE(batch, std::bit_cast<T>(bits(i) op b.bits(i))); \
  }
#define VISCULL_COMPARISON(op) \
  Bools operator op(const batch& b) const { VISCULL_LANEWISE(Bools, at[i] op b.at[i]); }
  VISCULL_ARITHMETIC(+)
  VISCULL_ARITHMETIC(-)
  VISCULL_ARITHMETIC(*)
  VISCULL_BITWISE(&)
  VISCULL_BITWISE(|)
  VISCULL_BITWISE(^)
  VISCULL_COMPARISON(<)
  VISCULL_COMPARISON(<=)
  VISCULL_COMPARISON(>)
  VISCULL_COMPARISON(>=)
  VISCULL_COMPARISON(==)
  VISCULL_COMPARISON(!=)
#undef VISCULL_ARITHMETIC
#undef VISCULL_BITWISE
#undef VISCULL_COMPARISON

  batch operator/(const batch& b) const { VISCULL_LANEWISE(batch, at[i] / b.at[i]); }
  batch operator-() const { VISCULL_LANEWISE(batch, T(-Wrapping(at[i]))); }
  batch operator~() const { VISCULL_LANEWISE(batch, ~at[i]); }
  batch operator<<(int by) const { VISCULL_LANEWISE(batch, at[i] << by); }
  batch operator>>(int by) const { VISCULL_LANEWISE(batch, at[i] >> by); }
};

template <class T>
batch<T> min(const batch<T>& a, const batch<T>& b) {
  VISCULL_LANEWISE(batch<T>, b.at[i] < a.at[i] ? b.at[i] : a.at[i]);
}

template <class T>
batch<T> max(const batch<T>& a, const batch<T>& b) {
  VISCULL_LANEWISE(batch<T>, b.at[i] > a.at[i] ? b.at[i] : a.at[i]);
}

template <class T>
batch<T> abs(const batch<T>& a) {
  VISCULL_LANEWISE(batch<T>, std::abs(a.at[i]));
}

template <class T>
batch<T> fma(const batch<T>& a, const batch<T>& b, const batch<T>& c) {
  return a * b + c;
}

inline batch<float> sqrt(const batch<float>& a) {
  VISCULL_LANEWISE(batch<float>, std::sqrt(a.at[i]));
}

inline float reduce_min(const batch<float>& a) {
  return std::fmin(std::fmin(a.at[0], a.at[1]), std::fmin(a.at[2], a.at[3]));
}

inline int32_t reduce_min(const batch<int32_t>& a) {
  return viscull::min(viscull::min(a.at[0], a.at[1]), viscull::min(a.at[2], a.at[3]));
}

template <class T>
batch<T> select(const Bools& where, const batch<T>& a, const batch<T>& b) {
  VISCULL_LANEWISE(batch<T>, where.at[i] ? a.at[i] : b.at[i]);
}

inline Bools bitwise_andnot(const Bools& a, const Bools& b) {
  VISCULL_LANEWISE(Bools, a.at[i] && !b.at[i]);
}

template <class T>
Bools batch_bool_cast(const Bools& a) {
  return a;
}

template <class To, class From>
batch<To> bitwise_cast(const batch<From>& a) {
  VISCULL_LANEWISE(batch<To>, std::bit_cast<To>(a.at[i]));
}

// A float that does not fit an integer becomes the least integer, as on x86.
template <class To, class From>
batch<To> batch_cast(const batch<From>& a) {
  if constexpr (std::is_integral_v<To>) {
    VISCULL_LANEWISE(batch<To>, std::abs(a.at[i]) < 0x1p31f ? To(a.at[i]) : INT32_MIN);
  } else {
    VISCULL_LANEWISE(batch<To>, To(a.at[i]));
  }
}

#undef VISCULL_LANEWISE

}  // namespace viscull::VISCULL_ISA::backend
