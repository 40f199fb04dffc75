#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <unordered_map>

#include "bindings/arrays.hpp"
#include "bindings/handles.hpp"
#include "scene/shared_scene.hpp"

namespace viscull {
namespace {

using namespace nb::literals;
// The mesh, the stand-in, whether it occludes, the padding, and the levels' distances and meshes.
using LookParts =
    std::tuple<MaybeMesh, MaybeMesh, bool, double, std::vector<double>, std::vector<MaybeMesh>>;

LookParts parts_of(const Look& look) {
  const auto [distances, meshes] = levels_of(look);
  return {handle_of(look.mesh),
          handle_of(look.stand_in),
          look.occludes,
          look.padding,
          distances,
          meshes};
}

// All at one moment.
auto scene_parts(SharedScene& shared) {
  std::vector<uint8_t> kinds, enabled;
  std::vector<int32_t> look_numbers;
  std::vector<uint32_t> layers;
  std::vector<std::array<float, 2>> limits;
  std::vector<Box> boxes;
  std::vector<Affine> transforms;
  std::vector<LookParts> looks;
  without_gil([&] {
    shared.peek([&](const Scene& scene) {
      std::unordered_map<const Look*, int32_t> numbers{{nullptr, -1}};
      for (uint32_t id = 0; id < scene.id_limit(); ++id) {
        const Object& object = scene.object(id);
        const auto [entry, is_new] = numbers.try_emplace(scene.look(id), int32_t(looks.size()));
        if (is_new) looks.push_back(parts_of(*entry->first));
        look_numbers.push_back(entry->second);
        kinds.push_back(object.kind);
        enabled.push_back(object.enabled);
        layers.push_back(scene.limit(id).layers);
        limits.push_back({scene.limit(id).distance, scene.limit(id).pixels});
        if (object.kind == Object::kMesh) transforms.push_back(scene.transform(id));
        if (object.kind == Object::kBox || object.kind == Object::kSphere)
          boxes.push_back(object.box);
      }
    });
  });
  return std::tuple(to_list<uint8_t>(std::move(kinds)), to_list<bool>(std::move(enabled)),
                    to_list<uint32_t>(std::move(layers)), to_rows<float, 2>(std::move(limits)),
                    to_rows<double, 6>(std::move(boxes)),
                    to_rows<double, 12>(std::move(transforms)),
                    to_list<int32_t>(std::move(look_numbers)), looks);
}

auto mesh_parts(const MeshHandle& handle) {
  Mesh::Parts parts = without_gil([&] { return handle.mesh->parts(); });
  return std::tuple(to_rows<double, 3>(std::move(parts.vertices)),
                    to_rows<uint32_t, 3>(std::move(parts.triangles)),
                    to_list<uint8_t>(std::move(parts.flags)),
                    to_rows<double, 3>(std::move(parts.loose_points)));
}

}  // namespace

void bind_saving(nb::module_& module) {
  module.def("scene_parts", scene_parts, "scene"_a);
  module.def("mesh_parts", mesh_parts, "mesh"_a);
}

}  // namespace viscull
