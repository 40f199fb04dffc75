#include "scene/scene.hpp"

#include <nanobind/stl/shared_ptr.h>

#include <algorithm>

#include "bindings/arrays.hpp"
#include "bindings/handles.hpp"

namespace viscull {
namespace {

using namespace nb::literals;
using Points = In<double, -1, 3>;

Out<double, 2, 3> box_array(const Box& box) {
  return to_array<Out<double, 2, 3>>(std::vector{box}, {2, 3});
}

void make_mesh(MeshHandle* self, Points vertices, In<uint32_t, -1, 3> triangles,
               In<uint8_t, -1> flags, Points loose_points) {
  const nb::gil_scoped_release release;
  require(flags.size() == triangles.shape(0), "there must be one flag per triangle");
  require(triangles.shape(0) < 1u << 30, "a mesh holds under 2^30 triangles");
  const auto is_vertex = [&](uint32_t index) { return index < vertices.shape(0); };
  require(std::ranges::all_of(items<uint32_t>(triangles), is_vertex), "an index is out of range");
  new (self) MeshHandle{std::make_shared<Mesh>(items<Vec3>(vertices), items<Triangle>(triangles),
                                               items<uint8_t>(flags), items<Vec3>(loose_points))};
}

}  // namespace

void bind_scene(nb::module_& module) {
  module.attr("OPAQUE") = int(kOpaque);
  module.attr("BACK_SEEN") = int(kBackSeen);
  module.attr("BACK_HIDES") = int(kBackHides);
  module.attr("COORDINATE_LIMIT") = kCoordinateLimit;

  nb::class_<MeshHandle>(module, "Mesh")
      .def("__init__", make_mesh, "vertices"_a, "triangles"_a, "flags"_a, "loose_points"_a)
      .def("bounds", [](const MeshHandle& self) { return box_array(self.mesh->bounds()); });

  nb::class_<Snapshot>(module, "Snapshot")
      .def_prop_ro("object_count", [](const Snapshot& self) { return self.object_count; })
      .def("bounds", [](const Snapshot& self) { return box_array(self.exact_bounds()); })
      .def("occluders",
           [](const Snapshot& self) {
             std::vector<uint8_t> hides(self.object_count);
             for (size_t id = 0; id < hides.size(); ++id) hides[id] = self.objects[id].hides;
             return to_array<Out<bool, -1>>(std::move(hides), {self.object_count});
           })
      .def(
          "triangles",
          [](const Snapshot& self, uint32_t id) {
            require(id < self.object_count, "no object has this id");
            std::vector<Vec3> corners = world_corners(self.objects[id]);
            const size_t count = corners.size() / 3;
            return to_array<Out<double, -1, 3, 3>>(std::move(corners), {count, 3, 3});
          },
          "id"_a)
      .def("boxes", [](const Snapshot& self) {
        std::vector<Box> boxes(self.object_count);
        std::transform(self.objects, self.objects + self.object_count, boxes.begin(), world_bounds);
        return to_array<Out<double, -1, 2, 3>>(std::move(boxes), {self.object_count, 2, 3});
      });

  nb::class_<Scene>(module, "Scene")
      .def(nb::init<>())
      .def(
          "add_meshes",
          [](Scene& self, const MeshHandle& mesh, const MeshHandle* occluder,
             In<double, -1, 4, 3> transforms) {
            const nb::gil_scoped_release release;
            return self.add_meshes(mesh.mesh, occluder ? occluder->mesh : nullptr,
                                   items<Affine>(transforms));
          },
          "mesh"_a, "occluder"_a.none(), "transforms"_a)
      .def(
          "add_boxes",
          [](Scene& self, Points lo, Points hi) {
            const nb::gil_scoped_release release;
            require(lo.size() == hi.size(), "lo and hi must be equally long");
            return self.add_boxes(items<Vec3>(lo), items<Vec3>(hi));
          },
          "lo"_a, "hi"_a)
      .def(
          "add_spheres",
          [](Scene& self, Points centers, In<double, -1> radii) {
            const nb::gil_scoped_release release;
            require(centers.shape(0) == radii.size(), "centers and radii must be equally long");
            return self.add_spheres(items<Vec3>(centers), items<double>(radii));
          },
          "centers"_a, "radii"_a)
      .def("snapshot", &Scene::snapshot, WithoutGil());
}

}  // namespace viscull
