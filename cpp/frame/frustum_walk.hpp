// Frustum culling alone, with plane masks (Assarsson and Möller, 2000). In a large scene the time
// goes to waiting for memory, so the walk is breadth first: it knows long before which nodes it
// will open.
#pragma once

#include "frame/sieve.hpp"
#include "frame/spheres.hpp"

namespace viscull::VISCULL_ISA {

template <class T>
VISCULL_INLINE void append(Buffer<T>& list, const Int& values, LaneBits chosen) {
  list.make_room(kLanes);
  auto* const end = reinterpret_cast<int32_t*>(list.end());
  list.resize(list.size() + (compress(end, values, chosen) - end));
}

// Appends every object below the nodes.
inline void list_subtrees(const World& world, Buffer<int32_t>& nodes, Buffer<uint32_t>& ids) {
  constexpr size_t kAhead = 32;
  for (size_t next = 0; next < nodes.size();) {
    // A round's room is made at once, which keeps the lists' ends in registers.
    const size_t end = lesser<size_t>(nodes.size(), next + 128), last = nodes.size() - 1;
    nodes.make_room((end - next) * kLanes);
    ids.make_room((end - next) * kLanes);
    const int32_t* const waiting = nodes.data();
    const Members* const all_members = world.members;
    int32_t *more = nodes.end(), *found = reinterpret_cast<int32_t*>(ids.end());
    for (; next < end; ++next) {
      prefetch(all_members + waiting[lesser(next + kAhead, last)]);
      const Int members = Int::load(all_members[waiting[next]].at);
      found = compress(found, members, ~(members < 0).bits() & kAllLanes);
      if (const LaneBits branches = (members < Members::kVacant).bits())
        more = compress(more, members & INT32_MAX, branches);
    }
    nodes.resize(more - waiting);
    ids.resize(reinterpret_cast<uint32_t*>(found) - ids.data());
  }
}

VISCULL_NOINLINE inline LaneBits spheres_outside(const World& world, const View& view,
                                                 const Members& members, LaneBits lanes,
                                                 const Int& crossed) {
  int32_t planes[kLanes];
  crossed.store(planes);
  LaneBits outside = 0;
  for (const int lane : each_lane{lanes})
    outside |= LaneBits(!in_frustum(view, world.objects[members.at[lane]].sphere(), planes[lane]))
               << lane;
  return outside;
}

inline size_t walk_frustum(const World& world, const View& view, Selection selection, Trail& trail,
                           Buffer<uint32_t>& ids) {
  constexpr size_t kAhead = 8;
  const Projection projection = view.from(kIdentity);
  const Sieve sieve(world, view, selection);
  trail.clear();
  trail.nodes.push(0);
  trail.planes.push(kAllPlanes);
  for (size_t next = 0, foreseen = 0; next < trail.nodes.size(); ++next) {
    for (; foreseen < lesser(next + kAhead, trail.nodes.size()); ++foreseen) {
      const int32_t index = trail.nodes[foreseen];
      if (trail.planes[foreseen] || sieve.reads_boxes()) prefetch_lines<6>(world.nodes + index);
      prefetch(&world.nodes[index].origin);
      prefetch(world.members + index);
      if (sieve.is_needed() && world.limits) prefetch_lines<3>(world.limits + index);
    }

    const int32_t index = trail.nodes[next];
    const Node& node = world.nodes[index];
    Int crossed;
    LaneBits inside = NodeBoxes(node, projection).in_frustum(trail.planes[next], crossed);
    if (sieve.is_needed()) inside = sieve.pass(index, inside);
    const LaneBits crossing = (crossed != 0).bits();
    if (const LaneBits spheres = inside & node.spheres & crossing)
      inside &= ~spheres_outside(world, view, world.members[index], spheres, crossed);

    const Int members = Int::load(world.members[index].at);
    append(ids, members, inside & node.leaves);
    if (node.children == node.leaves) continue;
    const LaneBits branches = inside & ~node.leaves,
                   open = sieve.is_needed() ? branches : branches & crossing;
    append(trail.nodes, members & INT32_MAX, open);
    append(trail.planes, crossed, open);
    append(trail.accepted, members & INT32_MAX, branches & ~open);
  }
  list_subtrees(world, trail.accepted, ids);
  return trail.nodes.size();
}

}  // namespace viscull::VISCULL_ISA
