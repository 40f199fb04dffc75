#include "support/buffer.hpp"

#include <cstring>
#include <new>

namespace viscull {

constexpr std::align_val_t kCacheLine{64};

void* regrow(void* block, size_t used, size_t bytes) {
  void* grown = ::operator new(bytes, kCacheLine);
  if (used) std::memcpy(grown, block, used);
  release(block);
  return grown;
}

void release(void* block) { ::operator delete(block, kCacheLine); }

}  // namespace viscull
