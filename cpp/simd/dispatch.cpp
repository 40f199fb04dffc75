#include "simd/dispatch.hpp"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <stdexcept>
#include <string_view>

#include "simd/backend.hpp"

namespace viscull {
namespace {

#define VISCULL_NAME(isa, unused) #isa,
constexpr const char* kNames[] = {VISCULL_EACH_INSTRUCTION_SET(VISCULL_NAME, )};

bool cpu_runs([[maybe_unused]] std::string_view name) {
#if VISCULL_XSIMD
  const auto cpu = xsimd::available_architectures();
  if (name == "avx2") return cpu.fma3_avx2;
  if (name == "avx512") return cpu.fma3_avx2 && cpu.avx512bw && cpu.avx512dq;
#endif
  return true;
}

std::atomic<int>& active_index() {
  // The first that is built runs on every CPU.
  static std::atomic<int> index =
      int(std::rend(kNames) - std::find_if(std::rbegin(kNames), std::rend(kNames), cpu_runs)) - 1;
  return index;
}

}  // namespace

std::vector<std::string> available_instruction_sets() {
  std::vector<std::string> names;
  std::ranges::copy_if(kNames, std::back_inserter(names), cpu_runs);
  return names;
}

int active_instruction_set_index() { return active_index(); }

const char* active_instruction_set() { return kNames[active_index()]; }

void activate_instruction_set(const std::string& name) {
  const auto found = std::find(std::begin(kNames), std::end(kNames), name);
  if (found != std::end(kNames) && cpu_runs(name)) return active_index().store(int(found - kNames));
  std::string names;
  for (const std::string& each : available_instruction_sets())
    names += (names.empty() ? "" : ", ") + each;
  throw std::invalid_argument("the instruction set is '" + name + "', but this CPU runs only " +
                              names);
}

}  // namespace viscull
