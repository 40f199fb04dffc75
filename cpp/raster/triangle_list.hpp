#pragma once

#include <cstddef>
#include <cstdint>

namespace viscull {

// Triangles as a caller holds them, with nothing prepared.
struct TriangleList {
  const void* vertices;  // three floats or three doubles each
  bool is_double;
  size_t vertex_count;
  const uint32_t* indices;
  size_t triangle_count;
  double reach;  // no coordinate is larger
  bool two_sided;
};

}  // namespace viscull
