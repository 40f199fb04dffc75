#pragma once

#include <algorithm>

#include "raster/depth_buffer.hpp"
#include "raster/projection.hpp"
#include "support/interrupts.hpp"

namespace viscull {

// Float32 places edges less well in a larger image, so one is culled in pieces of at most this
// size.
inline constexpr int kPieceSize = 4096;
// Each strip walks the trees for itself, which a narrower one does not repay.
inline constexpr int kNarrowestStrip = 128;

// Calls visit(left, top, piece) for at least `strips` pieces side by side, if there is room.
template <class Visit>
void each_piece(const View& view, int strips, Visit visit) {
  const int share = (view.width + strips - 1) / strips;
  const int width = std::clamp((share + kTileWidth - 1) & -kTileWidth, kNarrowestStrip, kPieceSize);
  for (int top = 0; top < view.height; top += kPieceSize) {
    for (int left = 0; left < view.width; left += width) {
      if (top) heed_interrupts();
      visit(left, top,
            view.cropped(left, top, std::min(width, view.width - left),
                         std::min(kPieceSize, view.height - top)));
    }
  }
}

}  // namespace viscull
