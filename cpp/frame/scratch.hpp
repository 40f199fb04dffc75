// What one thread needs to cull one view. It is kept from frame to frame, to save allocating.
#pragma once

#include <cstdint>

#include "raster/canvas.hpp"
#include "scene/object.hpp"

namespace viscull {

inline constexpr uint32_t kNothing = UINT32_MAX;

// Where sixteen boxes lie in the image.
struct alignas(64) Footprints {
  int32_t left[kLanes], top[kLanes], right[kLanes], bottom[kLanes];
  float nearness[kLanes];

  VISCULL_INLINE Rect rect(int lane) const {
    return {left[lane], top[lane], right[lane], bottom[lane]};
  }
};

// A node whose children wait their turn. A child is known by 16 * the group's index + its lane.
struct Group : Footprints {
  int32_t planes[kLanes];
  uint32_t next[kLanes];  // in the queue
  const Node* node;
  uint32_t candidate;  // whose mesh the node belongs to, or kNothing for the scene's tree
};

// An object whose box was not hidden when its turn came.
struct Candidate {
  uint32_t id;
  uint32_t child;  // its box
  Evidence evidence;
};

struct Branch {
  uint32_t node;
  PlaneBits planes;
};

// A node or a packet of a mesh that is walked by itself.
struct Part {
  Rect rect;
  float nearness;
  uint32_t index;
  PlaneBits planes;
  bool is_packet;
};

inline constexpr int kBuckets = 2048;

// How a frame is to be walked.
struct Pace {
  int64_t deadline = 0;  // as from nanoseconds_now(), after which nothing is rasterized; 0 for none
  bool draws_everything = false;
};

int64_t nanoseconds_now();

struct Scratch {
  Canvas canvas;
  Buffer<Group> groups;
  Buffer<Candidate> candidates;
  Buffer<Branch> branches;
  Buffer<Part> parts;
  Buffer<uint32_t> shelf_children;
  Buffer<int32_t> shelf_cells;
  Buffer<uint32_t> ids;  // the answer
  uint32_t bucket_heads[kBuckets];
};

}  // namespace viscull
