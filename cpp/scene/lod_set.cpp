#include "scene/lod_set.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "support/checks.hpp"

namespace viscull {

// The old proxy and the old levels were made for the old mesh, so they are dropped.
void LodSet::set_mesh(MeshPointer new_mesh, MeshPointer new_proxy,
                      std::optional<bool> new_occludes) {
  occludes = new_occludes.value_or(occludes && !proxy);
  mesh = std::move(new_mesh);
  proxy = std::move(new_proxy);
  coarser.clear();
}

void LodSet::check() const {
  require(0 <= padding && padding <= kMaxCoordinate, "padding must be finite, and not negative");
  require(coarser.size() < kMaxLevels, "there may be at most 256 levels of detail");
  double previous = 0;
  for (const Level& level : coarser)
    require(std::exchange(previous, level.distance) < level.distance,
            "distances must be positive and rising");

  for (int level = 0; proxy && level <= int(coarser.size()); ++level) {
    if (!mesh_at(level)) continue;
    const Box& outer = mesh_at(level)->bounds();
    // A simplifier that works in float32 may overshoot by this much.
    const Vec3 reach = abs(outer.center()) + outer.extent();
    const double slack = outer.empty() ? 0 : 1e-6 * std::max({reach[0], reach[1], reach[2]});
    if (outer.expanded(slack).contains(proxy->bounds())) continue;
    throw std::invalid_argument(
        level ? "the objects' occluder must lie inside every level, but it reaches beyond the "
                "bounds of meshes[" +
                    std::to_string(level - 1) + "]"
              : "occluder must lie inside the mesh, but it reaches beyond the mesh's bounds");
  }
}

Box LodSet::bounds() const {
  if (chunk) return chunk->bounds();
  Box box = mesh->bounds();
  for (const Level& level : coarser) {
    if (level.mesh) box.include(level.mesh->bounds());
  }
  return box.expanded(padding);
}

// With padding, no triangle is sure to be drawn where the mesh has it, so there is no occluder.
const Mesh* LodSet::occluder_at(int level) const {
  const Mesh* occluder = proxy ? proxy.get() : mesh_at(level).get();
  return occludes && padding == 0 && occluder && occluder->occludes() ? occluder : nullptr;
}

void LodSet::apply(Object& object, Instance& instance) const {
  const Affine& transform = instance.world_from_mesh;
  instance = {.world_from_mesh = transform,
              .id = instance.id,
              .mirrored = transform.mirrors(),
              .is_translation = transform.is_translation()};
  if (chunk) {
    // A chunk that may be drawn lower than its heights is no occluder: a ray could pass between the
    // drawn terrain and any triangles that we drew for it.
    instance.is_chunk = true;
    instance.occludes = instance.occluder_depends_on_lod =
        chunk->max_error == 0 && chunk->triangle_count();
  } else if (!transform.is_nearly_singular()) {  // else its facing is in doubt, and only its box is
                                                 // tested
    for (int level = 0; level <= int(coarser.size()); ++level)
      instance.occludes |= bool(occluder_at(level));
    instance.has_proxy = instance.occludes && proxy;
    instance.occluder_depends_on_lod = instance.occludes && !proxy && !coarser.empty();
    const Mesh& tested = occluder_at(0) ? *occluder_at(0) : *mesh;
    instance.is_tested_by_faces = !is_tested_by_bounds && &tested == mesh.get() &&
                                  !mesh->has_loose_parts() && padding == 0 && coarser.empty();
    if (instance.occludes || instance.is_tested_by_faces) instance.culling_mesh = tested.data();
  }
  object.box = transform(bounds());
  object.occludes = instance.occludes;
  object.uses_faces = instance.occludes || instance.is_tested_by_faces;
}

void LodSetPool::reserve_extra(size_t count) {
  const size_t wanted = slots_.size() + count;
  if (wanted <= std::min(slots_.capacity(), free_.capacity())) return;
  slots_.reserve(wanted + slots_.size() / 2);
  free_.reserve(slots_.capacity());
}

uint32_t LodSetPool::add(LodSet&& lod_set, size_t use_count) {
  if (free_.empty()) {
    free_.push_back(uint32_t(slots_.size()));
    slots_.emplace_back();
  }
  const uint32_t number = free_.back();
  free_.pop_back();
  slots_[number] = {std::move(lod_set), use_count};
  return number;
}

void LodSetPool::release(uint32_t number) {
  if (number == kNoIndex || --slots_[number].use_count) return;
  slots_[number].lod_set = {};
  free_.push_back(number);
}

}  // namespace viscull
