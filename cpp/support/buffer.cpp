#include "support/buffer.hpp"

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace viscull {
namespace {

constexpr size_t kCacheLine = 64;

// The byte before a block says how far into its allocation it starts.
size_t offset_of(const void* block) { return block ? static_cast<const uint8_t*>(block)[-1] : 0; }

// A large scene is read at random, and with small pages each read would miss the TLB too.
void ask_for_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] size_t bytes) {
#if defined(__linux__)
  constexpr size_t kPage = 4096, kWorthwhile = size_t(4) << 20;
  const auto address = reinterpret_cast<uintptr_t>(start);
  if (bytes >= kWorthwhile)
    madvise(reinterpret_cast<void*>(address & -kPage), bytes + address % kPage, MADV_HUGEPAGE);
#endif
}

}  // namespace

// Unlike an aligned allocation, realloc can move a large block without copying it.
void* reallocate(void* block, size_t used, size_t count, size_t item_bytes) {
  // Where size_t has 32 bits, a large scene could make the product wrap around.
  if (count > (SIZE_MAX - kCacheLine) / item_bytes) throw std::bad_alloc();
  const size_t bytes = count * item_bytes, old_offset = offset_of(block);
  auto* start = static_cast<uint8_t*>(
      std::realloc(static_cast<uint8_t*>(block) - old_offset, bytes + kCacheLine));
  if (!start) throw std::bad_alloc();
  ask_for_huge_pages(start, bytes + kCacheLine);
  const size_t offset = kCacheLine - reinterpret_cast<uintptr_t>(start) % kCacheLine;
  if (offset != old_offset) std::memmove(start + offset, start + old_offset, used * item_bytes);
  start[offset - 1] = uint8_t(offset);
  return start + offset;
}

void deallocate(void* block) { std::free(static_cast<uint8_t*>(block) - offset_of(block)); }

}  // namespace viscull
