#include "scene/object_tree.hpp"

#include <algorithm>
#include <utility>

#include "simd/lanes.hpp"

namespace viscull {
namespace {

using namespace VISCULL_ISA;

// A vacant lane is a box so far inside out that it adds nothing to a union.
constexpr float kVacantExtent = -1e37f;
// Moves may stretch a node to this much of the girth that it was built with.
constexpr float kStretch = 1.25f;
// The share of each side by which a node of objects is loosened.
constexpr float kRoom = 0.04f;
// A node with so few children is not worth opening.
constexpr int kTooFew = 4;

float girth_of(const Node& node) {
  return node.hi[0] - node.lo[0] + (node.hi[1] - node.lo[1]) + (node.hi[2] - node.lo[2]);
}

// Whether the children have wandered so far from the origin that float32 places them badly.
bool has_drifted(const Node& node) {
  float gap = 0;
  for (int axis = 0; axis < 3; ++axis) gap = std::max({gap, node.lo[axis], -node.hi[axis]});
  return gap > girth_of(node);
}

// What has moved once will move again, and with some room to do so it need not trouble the parent.
void loosen(Node& node) {
  for (int axis = 0; axis < 3; ++axis) {
    const float room = kRoom * std::max(node.hi[axis] - node.lo[axis], 0.f);
    node.lo[axis] -= room;
    node.hi[axis] += room;
  }
}

void set_bit(uint16_t& bits, int lane, bool value) {
  bits = uint16_t((bits & ~(1 << lane)) | value << lane);
}

bool belongs_in_tree(const Object& object) { return object.enabled && !object.box.empty(); }

}  // namespace

void ObjectTree::prepare(size_t count) {
  needs_mending_ = true;
  // An object may be listed many times, if it keeps coming and going between two frames.
  if (waiting_.size() > 2 * objects_.size()) is_sound_ = false;
  if (!is_sound_) return;
  waiting_.make_room(count);
  stale_.make_room(std::min(count, nodes_.size()));
  if (object_limits_.size() && !limits_.size()) {
    Limits usual;
    std::ranges::fill(usual.layers, Limit{}.layers);
    std::ranges::fill(usual.distance, Limit{}.distance);
    std::ranges::fill(usual.pixels, Limit{}.pixels);
    std::fill_n(limits_.extend(nodes_.size()), nodes_.size(), usual);
  }
}

void ObjectTree::foresee_node(uint32_t id) const {
  const uint32_t place = objects_[id].place;
  if (!is_sound_ || place >= kWaiting) return;
  const Node& node = nodes_[place / kLanes];
  prefetch_lines<6>(&node);
  prefetch(&node.origin);
  prefetch(&families_[place / kLanes]);
}

void ObjectTree::update_box(uint32_t id) {
  const Object& object = objects_[id];
  if (!is_sound_ || object.place >= kWaiting) return;
  if (stretch(object.place / kLanes, object.box)) {
    store_box(nodes_[object.place / kLanes], object.place % kLanes, object.box);
  } else {
    take_out(id);
    wait(id);
  }
}

void ObjectTree::update(uint32_t id) {
  if (!is_sound_) return;
  Object& object = objects_[id];
  if (!belongs_in_tree(object)) {
    if (object.place < kWaiting) take_out(id);
    object.place = kNothing;
  } else if (object.place == kNothing) {
    wait(id);
  } else if (object.place != kWaiting) {
    link(object.place / kLanes, object.place % kLanes, id);
    mark_stale(object.place / kLanes);
    update_box(id);
  }
}

void ObjectTree::mend() {
  // If memory runs out on the way, the next call starts afresh.
  const bool was_sound = std::exchange(is_sound_, false);
  // With much to put in, building afresh is no slower, and gives a better tree.
  const auto is_worth_keeping = [&] {
    return was_sound && nodes_.size() && 2 * waiting_.size() < families_[0].count;
  };
  if (is_worth_keeping()) refit_stale(true);
  if (is_worth_keeping()) {
    insert_waiting();
    refit_stale(false);
    while (worn_.size()) regroup(worn_.pop());
    refit_stale(false);
  } else {
    list_everything(was_sound);
    rebuild();
  }
  is_sound_ = true;
  needs_mending_ = false;
}

// Leaves each object that belongs in the tree once in waiting_.
void ObjectTree::list_everything(bool from_tree) {
  if (!from_tree) {
    waiting_.clear();
    for (uint32_t id = 0; id < objects_.size(); ++id) {
      objects_[id].place = kNothing;
      if (belongs_in_tree(objects_[id])) waiting_.push(id);
    }
    return;
  }
  size_t count = 0;
  for (const uint32_t id : waiting_) {
    if (objects_[id].place != kWaiting) continue;
    objects_[id].place = kNothing;
    waiting_[count++] = id;
  }
  waiting_.resize(count);
  for (size_t node = 0; node < nodes_.size(); ++node) {
    for (const int lane : each_lane{nodes_[node].leaves}) waiting_.push(members_[node].at[lane]);
  }
}

void ObjectTree::describe(World& world) const {
  if (!nodes_.size()) return;
  world.nodes = nodes_.data();
  world.members = members_.data();
  world.limits = limits_.data();
  world.bounds = box_of(0);
}

void ObjectTree::mark_way_to(uint32_t id, std::span<uint16_t> lanes) const {
  for (uint32_t place = objects_[id].place; place < kWaiting;
       place = families_[place / kLanes].place) {
    const bool is_known = lanes[place / kLanes];
    lanes[place / kLanes] |= uint16_t(1 << place % kLanes);
    if (is_known) return;
  }
}

uint32_t ObjectTree::new_node() {
  if (free_nodes_.size()) return free_nodes_.pop();
  nodes_.extend(1);
  members_.extend(1);
  if (object_limits_.size()) limits_.extend(1);
  families_.push({kNothing, 0, 0, false});
  return uint32_t(nodes_.size() - 1);
}

void ObjectTree::free_node(uint32_t node) {
  nodes_[node].children = nodes_[node].leaves = 0;
  families_[node] = {kNothing, 0, 0, families_[node].is_stale};
  free_nodes_.push(node);
}

Box ObjectTree::box_of(uint32_t index) const {
  const Node& node = nodes_[index];
  return {node.origin + Vec3{node.lo[0], node.lo[1], node.lo[2]},
          node.origin + Vec3{node.hi[0], node.hi[1], node.hi[2]}};
}

Leaf ObjectTree::leaf_of(uint32_t member) const {
  return {is_branch(member) ? box_of(node_of(member)) : objects_[member].box, member, false};
}

size_t ObjectTree::leaves_of(uint32_t node, Leaf* leaves) const {
  for (const int lane : each_lane{nodes_[node].leaves}) foresee_object(members_[node].at[lane]);
  size_t count = 0;
  for (const int lane : each_lane{nodes_[node].children})
    leaves[count++] = leaf_of(members_[node].at[lane]);
  return count;
}

// Sets everything about a lane but its box.
void ObjectTree::link(uint32_t index, int lane, uint32_t member) {
  Node& node = nodes_[index];
  const Object* object = is_branch(member) ? nullptr : &objects_[member];
  const uint32_t child = node_of(member);
  members_[index].at[lane] = int32_t(member);
  (object ? objects_[member].place : families_[child].place) = index * kLanes + lane;
  node.child[lane] = object && object->uses_faces ? object->instance : child;
  set_bit(node.children, lane, true);
  set_bit(node.leaves, lane, object);
  set_bit(node.occluders, lane, object ? object->hides : nodes_[child].occluders);
  set_bit(node.spheres, lane, object && object->kind == Object::kSphere);
  set_bit(node.instances, lane, object && object->uses_faces);
  if (limits_.size()) set_limit(index, lane, object ? object_limits_[member] : limit_of(child));
}

Limit ObjectTree::limit_of(uint32_t node) const {
  Limit limit{0, 0, float(kInfinity)};
  for (const int lane : each_lane{nodes_[node].children}) {
    limit.layers |= limits_[node].layers[lane];
    limit.distance = std::max(limit.distance, limits_[node].distance[lane]);
    limit.pixels = std::min(limit.pixels, limits_[node].pixels[lane]);
  }
  return limit;
}

// Returns whether that changed it.
bool ObjectTree::set_limit(uint32_t node, int lane, const Limit& limit) {
  Limits& all = limits_[node];
  return limit != Limit{uint32_t(std::exchange(all.layers[lane], int32_t(limit.layers))),
                        std::exchange(all.distance[lane], limit.distance),
                        std::exchange(all.pixels[lane], limit.pixels)};
}

void ObjectTree::vacate(uint32_t place) {
  Node& node = nodes_[place / kLanes];
  const int lane = place % kLanes;
  for (uint16_t* bits :
       {&node.children, &node.leaves, &node.occluders, &node.spheres, &node.instances})
    set_bit(*bits, lane, false);
  for (int axis = 0; axis < 3; ++axis) node.extent[axis][lane] = kVacantExtent;
  members_[place / kLanes].at[lane] = Members::kVacant;
}

// Makes a node anew, in the same place.
void ObjectTree::fill(uint32_t index, std::span<const Leaf> leaves) {
  Node& node = nodes_[index] = {};
  Vec3 centers[kLanes];
  std::ranges::transform(leaves, centers, [](const Leaf& leaf) { return leaf.box.center(); });
  choose_origin(node, {centers, leaves.size()});
  for (int lane = 0; lane < int(leaves.size()); ++lane) {
    link(index, lane, leaves[lane].id);
    store_box(node, lane, leaves[lane].box);
  }
  renew(index);
}

void ObjectTree::fit(uint32_t index) {
  Node& node = nodes_[index];
  for (int axis = 0; axis < 3; ++axis) {
    const Float center = Float::load(node.center[axis]), extent = Float::load(node.extent[axis]);
    node.lo[axis] = least(center - extent);
    node.hi[axis] = -least(-center - extent);
  }
}

// Works out what follows from the lanes of a node that has just been made.
void ObjectTree::renew(uint32_t index) {
  Node& node = nodes_[index];
  for (const int lane : each_lane{kAllLanes & ~node.children}) vacate(index * kLanes + lane);
  fit(index);
  node.girth_limit = kStretch * girth_of(node);
  families_[index].count = 0;
  for (const int lane : each_lane{node.children})
    families_[index].count += count_of(members_[index].at[lane]);
}

// Makes sure that the node's box will take in `box`, unless that would stretch it too far.
bool ObjectTree::stretch(uint32_t index, const Box& box) {
  Box around = box_of(index);
  if (around.contains(box)) return true;
  around.include(box);
  if (around.girth() > nodes_[index].girth_limit) return false;
  mark_stale(index);
  return true;
}

void ObjectTree::mark_stale(uint32_t node) {
  if (!std::exchange(families_[node].is_stale, true)) stale_.push(node);
}

void ObjectTree::take_out(uint32_t id) {
  const uint32_t place = objects_[id].place;
  vacate(place);
  mark_stale(place / kLanes);
  for (uint32_t at = place; at != kNothing; at = families_[at / kLanes].place)
    --families_[at / kLanes].count;
}

void ObjectTree::wait(uint32_t id) {
  objects_[id].place = kWaiting;
  waiting_.push(id);
}

// Parents join the end of the list, so most are refitted once, after all their children.
void ObjectTree::refit_stale(bool may_dissolve) {
  constexpr size_t kAhead = 8;
  for (size_t next = 0; next < stale_.size(); ++next) {
    if (next + kAhead < stale_.size()) {
      prefetch_lines<8>(&nodes_[stale_[next + kAhead]]);
      prefetch(&families_[stale_[std::min(next + 2 * kAhead, stale_.size() - 1)]]);
      const uint32_t place = families_[stale_[next + kAhead]].place;
      if (place != kNothing) prefetch_lines<8>(&nodes_[place / kLanes]);
    }
    const uint32_t node = stale_[next], place = families_[node].place;
    families_[node].is_stale = false;
    if (place == kNothing && node != 0) continue;
    if (node == 0 || !may_dissolve || !dissolve(node)) {
      fit(node);
      if (nodes_[node].children && has_drifted(nodes_[node])) {
        Leaf leaves[kLanes];
        fill(node, {leaves, leaves_of(node, leaves)});
      }
      if (node == 0) continue;
      if (nodes_[node].children == nodes_[node].leaves) loosen(nodes_[node]);
      if (!report(node)) continue;
    }
    mark_stale(place / kLanes);
  }
  stale_.clear();
}

// Renews a node's lane in its parent. Returns whether the parent must be refitted for that.
bool ObjectTree::report(uint32_t index) {
  const uint32_t parent = families_[index].place / kLanes;
  const int lane = families_[index].place % kLanes;
  Node& above = nodes_[parent];
  const Box box = box_of(index);
  const float old_girth =
      2 * (above.extent[0][lane] + above.extent[1][lane] + above.extent[2][lane]);
  store_box(above, lane, box);
  const bool hides = nodes_[index].occluders;
  const bool has_changed = hides != bool(above.occluders >> lane & 1);
  set_bit(above.occluders, lane, hides);
  return (limits_.size() && set_limit(parent, lane, limit_of(index))) || has_changed ||
         !box_of(parent).contains(box) || kStretch * box.girth() < old_girth;
}

// Does away with a node that has little left in it. Its objects will be put in afresh.
bool ObjectTree::dissolve(uint32_t index) {
  const Node& node = nodes_[index];
  const LaneBits branches = node.children & ~node.leaves;
  if (count_lanes(node.children) > kTooFew || count_lanes(branches) > 1) return false;
  for (const int lane : each_lane{node.leaves}) {
    const uint32_t id = members_[index].at[lane];
    take_out(id);
    wait(id);
  }
  const uint32_t place = families_[index].place;
  if (branches) {
    const Leaf heir = leaf_of(members_[index].at[lowest_bit(branches)]);
    link(place / kLanes, place % kLanes, heir.id);
    store_box(nodes_[place / kLanes], place % kLanes, heir.box);
  } else {
    vacate(place);
  }
  free_node(index);
  return true;
}

}  // namespace viscull
