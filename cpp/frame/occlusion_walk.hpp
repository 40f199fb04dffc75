// One frame: the scene's tree and the trees of its meshes are walked together from near to far.
#pragma once

#include "frame/frustum_walk.hpp"
#include "frame/queue.hpp"
#include "raster/packets.hpp"

namespace viscull::VISCULL_ISA {

class OcclusionWalk {
 public:
  OcclusionWalk(const World& world, Scratch& scratch)
      : world_(world),
        scratch_(scratch),
        canvas_(scratch.canvas),
        view_(scratch.canvas.view),
        from_world_(view_.from(kIdentity)),
        queue_(scratch, depth_limit(-1), depth_limit(1)) {}

  // Appends the objects that may be visible to scratch.ids.
  void run() {
    scratch_.groups.clear();
    scratch_.candidates.clear();
    open(world_.nodes[0], kAllPlanes, kNothing);
    while (!queue_.empty()) visit(queue_.pop());
    for (const Candidate& candidate : scratch_.candidates) {
      if (is_confirmed(candidate)) scratch_.ids.push(candidate.id);
    }
  }

 private:
  double depth_limit(int sign) const {
    const Row row = view_.parallel ? kK : kW;
    const double middle = from_world_.at(row, world_.bounds.center()) * (view_.parallel ? -1 : 1);
    const double reach = dot(magnitudes(from_world_.normal(row)), world_.bounds.extent());
    return greater(middle + sign * reach, -view_.from_eye.column[3][kNear]);
  }

  const Projection& from_mesh(uint32_t id) {
    if (id != composed_id_) from_mesh_ = view_.from(world_.objects[id].world_from_mesh);
    composed_id_ = id;
    return from_mesh_;
  }

  VISCULL_NOINLINE void open(const Node& node, PlaneBits planes, uint32_t candidate) {
    ++canvas_.work.nodes;
    const auto first = uint32_t(scratch_.groups.size() * kLanes);
    Group& group = *scratch_.groups.extend(1);
    group.node = &node;
    group.candidate = candidate;
    const NodeBoxes boxes(
        node, candidate == kNothing ? from_world_ : from_mesh(scratch_.candidates[candidate].id));
    LaneBits lanes = boxes.in_frustum(planes, group.planes);
    if (!lanes) return;
    lanes &= boxes.place(view_, group);

    // What hides nothing waits until the buffer is finished.
    const Float nearness = Float::load(group.nearness);
    int32_t buckets[kLanes];
    select(Mask::from_bits(node.occluders),
           queue_.buckets(view_.parallel ? -nearness : 1.f / nearness), DepthQueue::kLast)
        .store(buckets);
    const Shape* shape =
        candidate == kNothing ? nullptr : &world_.objects[scratch_.candidates[candidate].id].shape;
    for (const int lane : each_lane{lanes}) {
      queue_.push(first + lane, buckets[lane]);
      if (node.leaves >> lane & 1) {
        if (shape)
          prefetch_lines<2>(shape->packets + node.child[lane]);
        else
          prefetch_lines<2>(world_.objects + node.child[lane]);
      }
    }
  }

  VISCULL_INLINE void visit(uint32_t child) {
    const Group& group = scratch_.groups[child / kLanes];
    const int lane = child % kLanes;
    ++canvas_.work.queries;
    if (!tiles_may_show(canvas_.buffer, group.rect(lane), group.nearness[lane])) return;

    const Node& node = *group.node;
    const uint32_t index = node.child[lane];
    const bool is_leaf = node.leaves >> lane & 1;
    if (group.candidate == kNothing) {
      if (is_leaf) return meet_object(index, child);
      return open(world_.nodes[index], group.planes[lane], kNothing);
    }

    Candidate& candidate = scratch_.candidates[group.candidate];
    const Object& object = world_.objects[candidate.id];
    const bool hides = object.hides && (node.occluders >> lane & 1);
    if (!hides && candidate.evidence.sight != Sight::kUnseen) return;
    const Shape& shape = object.shape;
    if (!is_leaf) return open(shape.nodes[index], group.planes[lane], group.candidate);
    rasterize(canvas_, from_mesh(candidate.id), object.mirrored, shape.packets[index], hides,
              candidate.evidence);
  }

  bool bounds_show(const Object& object, uint32_t child) {
    const Group& group = scratch_.groups[child / kLanes];
    const int lane = child % kLanes;
    Rect rect = group.rect(lane);
    float nearness = group.nearness[lane];
    if (object.kind == Object::kSphere && !(in_frustum(view_, object.sphere, group.planes[lane]) &&
                                            narrow_to(view_, object.sphere, rect, nearness))) {
      return false;
    }
    return rect_shows(canvas_, rect, nearness);
  }

  VISCULL_NOINLINE void meet_object(uint32_t id, uint32_t child) {
    const Object& object = world_.objects[id];
    const bool by_faces = object.judged_by_faces;
    if (!by_faces) {
      if (!bounds_show(object, child)) return;
      if (!object.hides) return scratch_.ids.push(id);
    }

    const auto index = uint32_t(scratch_.candidates.size());
    Candidate& candidate = *scratch_.candidates.extend(1);
    candidate = {id, child, {by_faces ? Sight::kUnseen : Sight::kAssumed, {}}};
    const Shape& shape = object.shape;
    if (shape.nodes)
      return open(shape.nodes[0], scratch_.groups[child / kLanes].planes[child % kLanes], index);
    if (shape.packets) {
      rasterize(canvas_, from_mesh(id), object.mirrored, shape.packets[0], object.hides,
                candidate.evidence);
    }
  }

  // The order was only roughly near to far, so what showed may have been covered since.
  bool is_confirmed(const Candidate& candidate) {
    const auto& [sight, witness] = candidate.evidence;
    if (sight == Sight::kUnseen) return false;
    if (sight == Sight::kWitnessed && still_shows(canvas_.buffer, witness)) return true;
    const Object& object = world_.objects[candidate.id];
    if (!bounds_show(object, candidate.child)) return false;
    return !object.judged_by_faces || faces_show(candidate.id);
  }

  VISCULL_NOINLINE bool faces_show(uint32_t id) {
    const Object& object = world_.objects[id];
    const Shape& shape = object.shape;
    Evidence evidence{};
    const auto packet_shows = [&](uint32_t index) {
      rasterize(canvas_, from_mesh(id), object.mirrored, shape.packets[index], false, evidence);
      return evidence.sight != Sight::kUnseen;
    };
    if (!shape.nodes) return packet_shows(0);

    Buffer<Branch>& waiting = scratch_.branches;
    waiting.clear();
    waiting.push({0, kAllPlanes});
    while (waiting.size()) {
      const auto [index, planes] = waiting.pop();
      const Node& node = shape.nodes[index];
      ++canvas_.work.nodes;
      Group group;
      const NodeBoxes boxes(node, from_mesh(id));
      for (const int lane :
           each_lane{boxes.in_frustum(planes, group.planes) & boxes.place(view_, group)}) {
        ++canvas_.work.queries;
        if (!tiles_may_show(canvas_.buffer, group.rect(lane), group.nearness[lane])) continue;
        if (!(node.leaves >> lane & 1)) {
          waiting.push({node.child[lane], PlaneBits(group.planes[lane])});
        } else if (packet_shows(node.child[lane])) {
          return true;
        }
      }
    }
    return false;
  }

  const World& world_;
  Scratch& scratch_;
  Canvas& canvas_;
  const View& view_;
  const Projection from_world_;
  Projection from_mesh_;
  uint32_t composed_id_ = kNothing;
  DepthQueue queue_;
};

}  // namespace viscull::VISCULL_ISA
