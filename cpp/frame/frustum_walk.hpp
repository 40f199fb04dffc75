// Frustum culling alone, with plane masks (Assarsson and Möller, 2000).
#pragma once

#include <cstring>

#include "frame/boxes.hpp"
#include "frame/spheres.hpp"

namespace viscull::VISCULL_ISA {

inline constexpr Affine kIdentity = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, {0, 0, 0}};

// Appends the objects whose bounds no plane rejects to scratch.ids.
inline void walk_frustum(const World& world, const View& view, Scratch& scratch) {
  const Projection projection = view.from(kIdentity);
  Buffer<Branch>& waiting = scratch.branches;
  waiting.clear();
  waiting.push({0, kAllPlanes});
  while (waiting.size()) {
    const auto [index, planes] = waiting.pop();
    const Node& node = world.nodes[index];
    if (!planes) {
      std::memcpy(scratch.ids.extend(node.count), world.order + node.first,
                  node.count * sizeof(uint32_t));
      continue;
    }

    ++scratch.canvas.work.nodes;
    int32_t crossed[kLanes];
    const LaneBits inside = NodeBoxes(node, projection).in_frustum(planes, crossed);
    for (const int lane : each_lane{inside & ~node.leaves}) {
      prefetch(&world.nodes[node.child[lane]].origin);
      waiting.push({node.child[lane], PlaneBits(crossed[lane])});
    }
    LaneBits leaves = inside & node.leaves;
    for (const int lane : each_lane{world.has_spheres ? leaves : 0}) {
      const Object& object = world.objects[node.child[lane]];
      if (crossed[lane] && object.kind == Object::kSphere &&
          !in_frustum(view, object.sphere, crossed[lane])) {
        leaves &= ~(1u << lane);
      }
    }
    auto* room = reinterpret_cast<int32_t*>(scratch.ids.extend(kLanes));
    const int32_t* end =
        compress(room, Int::load(reinterpret_cast<const int32_t*>(node.child)), leaves);
    scratch.ids.resize(scratch.ids.size() - (room + kLanes - end));
  }
}

}  // namespace viscull::VISCULL_ISA
