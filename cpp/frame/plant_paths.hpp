// The published ways to cull plants on terrain, one plant at a time. See viscull.classic.
#pragma once

#include "raster/projection.hpp"
#include "support/buffer.hpp"
#include "terrain/height_field.hpp"

namespace viscull {

struct PlantCounts {
  uint64_t plane_tests = 0, samples = 0;
};

// `path` is from 0 to 3, and each adds a test to those before it, but 3 replaces 2's.
PlantCounts cull_plants(const HeightField& field, const View& view, std::span<const Box> plants,
                        int path, double max_distance, int sample_count, Buffer<uint32_t>& ids);

}  // namespace viscull
