#pragma once

// clang-cl defines _MSC_VER too, but has GCC's attributes and builtins.
#if defined(_MSC_VER) && !defined(__clang__)
#define VISCULL_MSVC 1
#endif

// Kernels are compiled once per instruction set. If they shared an ordinary inline function with
// the rest of the library, the linker could keep its AVX-512 copy for every caller. So whatever a
// kernel calls from a shared header is always inlined, and leaves no copy to choose from.
#if VISCULL_MSVC
#include <math.h>
#define VISCULL_INLINE __forceinline
#define VISCULL_NOINLINE __declspec(noinline)
#else
#define VISCULL_INLINE inline __attribute__((always_inline))
#define VISCULL_NOINLINE __attribute__((noinline, flatten))
#endif

namespace viscull {

// The width of the vector type, of a BVH node and of a cluster, on every instruction set.
inline constexpr int kLanes = 16;

// These stand for std::min, std::max and std::abs, which are not always inlined. min and max return
// `b` when either argument is NaN.
template <class T>
VISCULL_INLINE T min(T a, T b) {
  return a < b ? a : b;
}

template <class T>
VISCULL_INLINE T max(T a, T b) {
  return a > b ? a : b;
}

template <class T>
VISCULL_INLINE T abs(T a) {
  return max(a, -a);
}

// One instruction, where the general form takes two and turns 0 into -0.
#if VISCULL_MSVC
VISCULL_INLINE double abs(double a) { return ::fabs(a); }
VISCULL_INLINE float abs(float a) { return float(::fabs(double(a))); }
#else
VISCULL_INLINE double abs(double a) { return __builtin_fabs(a); }
VISCULL_INLINE float abs(float a) { return __builtin_fabsf(a); }
#endif

}  // namespace viscull
