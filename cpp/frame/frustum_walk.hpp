// Culling with no depth buffer, by plane masks (Assarsson and Möller, 2000). In a large scene the
// time goes to waiting for memory, so the walk is breadth first: it knows long before which nodes
// it will open.
#pragma once

#include "frame/sieve.hpp"
#include "frame/spheres.hpp"

namespace viscull::VISCULL_ISA {

// Room is made for so many nodes at once, which keeps the lists' ends in registers.
inline constexpr size_t kRound = 128;

template <class T>
VISCULL_INLINE void append(Buffer<T>& list, const Int& values, LaneBits chosen) {
  list.make_room(kLanes);
  auto* const end = reinterpret_cast<int32_t*>(list.end());
  list.resize(list.size() + (compress(end, values, chosen) - end));
}

// Appends every object below the nodes.
inline void list_subtrees(const World& world, Buffer<int32_t>& nodes, Buffer<uint32_t>& ids) {
  constexpr size_t kAhead = 64;
  for (size_t next = 0; next < nodes.size();) {
    const size_t end = lesser(nodes.size(), next + kRound), last = nodes.size() - 1;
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

// Opens the nodes that cross one plane alone, as most do that cross any, and those below them.
inline Work walk_plane(const World& world, const View& view, const Projection& projection, int row,
                       Trail& trail, Buffer<uint32_t>& ids) {
  constexpr size_t kAhead = 24;
  const Vec3 normal = projection.normal(row);
  const Float x = float(normal[0]), y = float(normal[1]), z = float(normal[2]);
  Buffer<int32_t>& nodes = trail.crossing[row];
  Work work;
  for (size_t next = 0; next < nodes.size();) {
    const size_t end = lesser(nodes.size(), next + kRound), last = nodes.size() - 1;
    nodes.make_room((end - next) * kLanes);
    trail.accepted.make_room((end - next) * kLanes);
    ids.make_room((end - next) * kLanes);
    const int32_t* const waiting = nodes.data();
    const Node* const all_nodes = world.nodes;
    const Members* const all_members = world.members;
    int32_t *more = nodes.end(), *accepted = trail.accepted.end();
    int32_t* found = reinterpret_cast<int32_t*>(ids.end());
    for (; next < end; ++next) {
      const int32_t index = waiting[next], later = waiting[lesser(next + kAhead, last)];
      prefetch_lines<6>(all_nodes + later);
      prefetch(&all_nodes[later].origin);
      prefetch(all_members + later);

      const Node& node = all_nodes[index];
      work.open(node.children, 1);
      const auto &center = node.center, &extent = node.extent;
      const Float middle =
          fma(Float::load(center[2]), z,
              fma(Float::load(center[1]), y,
                  fma(Float::load(center[0]), x, float(projection.at(row, node.origin)))));
      const Float reach = fma(Float::load(extent[2]), abs(z),
                              fma(Float::load(extent[1]), abs(y), Float::load(extent[0]) * abs(x)));
      LaneBits inside = node.children & ~(middle < -reach).bits();
      const LaneBits clear = (middle > reach).bits(), leaves = node.leaves;
      if (const LaneBits spheres = inside & node.spheres & ~clear)
        inside &= ~spheres_outside(world, view, all_members[index], spheres, 1 << row);

      const Int members = Int::load(all_members[index].at);
      found = compress(found, members, inside & leaves);
      if (node.children == leaves) continue;
      more = compress(more, members & INT32_MAX, inside & ~leaves & ~clear);
      accepted = compress(accepted, members & INT32_MAX, inside & ~leaves & clear);
    }
    nodes.resize(more - waiting);
    trail.accepted.resize(accepted - trail.accepted.data());
    ids.resize(reinterpret_cast<uint32_t*>(found) - ids.data());
  }
  return work;
}

// Among a node's planes: what is below it is still to be held against the horizon table.
inline constexpr int32_t kMayHide = kAllPlanes + 1;

// Appends the objects found below the trail's nodes.
inline Work follow_trail(const World& world, const View& view, const Sieve& sieve, Trail& trail,
                         Buffer<uint32_t>& ids) {
  constexpr size_t kAhead = 8;
  const Projection projection = view.from(kIdentity);
  Work work;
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
    const PlaneBits planes = trail.planes[next] & kAllPlanes;
    work.open(node.children, planes);
    Int crossed = 0;
    LaneBits inside =
        planes ? NodeBoxes(node, projection).in_frustum(planes, crossed) : node.children;
    if (sieve.is_needed()) inside = sieve.pass(index, inside);
    if (inside && trail.planes[next] & kMayHide) {
      const Verdict verdict = behind_horizon(*sieve.horizon(), node, inside);
      inside &= ~verdict.hidden;
      crossed = crossed | unless(mask_of(verdict.clear | node.leaves), Int(kMayHide));
    }
    const LaneBits crossing = (crossed != 0).bits();
    if (const LaneBits spheres = inside & node.spheres & crossing)
      inside &= ~spheres_outside(world, view, world.members[index], spheres, crossed);

    const Int members = Int::load(world.members[index].at);
    append(ids, members, inside & node.leaves);
    if (node.children == node.leaves) continue;
    LaneBits open = inside & ~node.leaves;
    if (!sieve.is_needed()) {
      append(trail.accepted, members & INT32_MAX, open & ~crossing);
      open &= crossing;
      for (const int row : each_lane{planes}) {
        const LaneBits single = open & ~(crossed != 1 << row).bits();
        append(trail.crossing[row], members & INT32_MAX, single);
        open &= ~single;
      }
    }
    append(trail.nodes, members & INT32_MAX, open);
    append(trail.planes, crossed, open);
  }

  for (const int row : each_lane{kAllPlanes})
    work += walk_plane(world, view, projection, row, trail, ids);
  list_subtrees(world, trail.accepted, ids);
  return work;
}

inline Work walk_frustum(const World& world, const View& view, Selection selection, Trail& trail,
                         Buffer<uint32_t>& ids) {
  trail.clear();
  trail.nodes.push(0);
  trail.planes.push(kAllPlanes | (selection.horizon ? kMayHide : 0));
  return follow_trail(world, view, Sieve(world, view, selection), trail, ids);
}

}  // namespace viscull::VISCULL_ISA
