#pragma once

#include <cstdint>

#include "support/geometry.hpp"

namespace viscull {

// The space that a box sweeps while each of its faces moves at a steady speed. It bounds a bundle
// of rays, whether they part from an eye, run side by side or meet at a light.
struct Beam {
  Box start;
  Box speed;
  double end;  // it runs from time 0 to this, which may be infinite

  // All that it sweeps between two finite times.
  Box between(double from, double to) const {
    Box box{start.lo + speed.lo * from, start.hi + speed.hi * from};
    box.include(Box{start.lo + speed.lo * to, start.hi + speed.hi * to});
    return box;
  }
};

// An object whose box a beam may overlap, and when.
struct Hit {
  uint32_t id;
  float from, to;
};

}  // namespace viscull
