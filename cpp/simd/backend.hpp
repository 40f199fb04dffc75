// Chooses what the vector type is built on, and names it `backend`.
#pragma once

#if VISCULL_SCALAR
#include "simd/scalar.hpp"
#elif defined(__wasm_simd128__)
#define VISCULL_WASM 1
#include "simd/wasm.hpp"
#else
#define VISCULL_XSIMD 1
#include <xsimd/xsimd.hpp>

namespace viscull::VISCULL_ISA {
namespace backend = xsimd;
}
#endif
