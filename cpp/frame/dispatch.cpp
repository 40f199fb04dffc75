#include <atomic>
#include <stdexcept>
#include <xsimd/xsimd.hpp>

#include "frame/kernels.hpp"

namespace viscull {

// clang-format off
namespace baseline { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace avx512 { extern const Kernels kKernels; }
namespace neon { extern const Kernels kKernels; }
// clang-format on

std::vector<const Kernels*> available_kernels() {
#if XSIMD_WITH_NEON64
  return {&neon::kKernels};
#else
  const auto cpu = xsimd::available_architectures();
  std::vector found{&baseline::kKernels};
  if (cpu.fma3_avx2) found.push_back(&avx2::kKernels);
  if (cpu.fma3_avx2 && cpu.avx512bw && cpu.avx512dq) found.push_back(&avx512::kKernels);
  return found;
#endif
}

namespace {

std::atomic<const Kernels*> active = available_kernels().back();

}  // namespace

const Kernels& active_kernels() { return *active; }

void activate_kernels(const std::string& name) {
  std::string names;
  for (const Kernels* kernels : available_kernels()) {
    if (name == kernels->name) return active.store(kernels);
    names += (names.empty() ? "" : ", ") + std::string(kernels->name);
  }
  throw std::invalid_argument("VISCULL_SIMD is '" + name + "', but this CPU runs only " + names);
}

}  // namespace viscull
