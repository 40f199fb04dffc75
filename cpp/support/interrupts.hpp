// Lets the host stop long work, as on Ctrl-C.
#pragma once

#include <cstddef>

#include "support/inline.hpp"

namespace viscull {

// Throws if the work is to stop, so it may be called only where running out of memory is safe.
// It is the host's to set, and takes some tens of nanoseconds.
inline void (*heed_interrupts)() = [] {};

// For a loop whose steps are shorter than that.
template <size_t period>
VISCULL_INLINE void heed_interrupts_every(size_t step) {
  if (step % period == period - 1) [[unlikely]]
    heed_interrupts();
}

}  // namespace viscull
