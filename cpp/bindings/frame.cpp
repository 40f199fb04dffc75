#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/arrays.hpp"
#include "frame/culler.hpp"

namespace viscull {
namespace {

using namespace nb::literals;

constexpr int kLargestSide = 65536;

void make_view(View* self, In<double, 4, kRows> columns, In<double, 3> eye, double near_band,
               int width, int height, bool parallel, bool counter_clockwise) {
  require(width > 0 && height > 0 && width <= kLargestSide && height <= kLargestSide,
          "size is out of range");
  new (self) View{items<Projection>(columns)[0],
                  items<Vec3>(eye)[0],
                  near_band,
                  width,
                  height,
                  parallel,
                  counter_clockwise};
}

Out<uint32_t, -1> in_frustum(const Answer& answer, const std::vector<View>& views) {
  std::vector<uint32_t> ids;
  {
    const nb::gil_scoped_release release;
    ids = Culler({.occlusion = false}).cull(answer.snapshot, views).ids;
  }
  const size_t count = ids.size();
  return to_array<Out<uint32_t, -1>>(std::move(ids), {count});
}

}  // namespace

void bind_frame(nb::module_& module) {
  module.attr("LARGEST_SIDE") = kLargestSide;
  module.def("simd", [] { return active_kernels().name; });
  module.def("use_simd", activate_kernels, "name"_a);
  module.def("simd_available", [] {
    std::vector<std::string> names;
    for (const Kernels* kernels : available_kernels()) names.push_back(kernels->name);
    return names;
  });

  nb::class_<View>(module, "View")
      .def("__init__", make_view, "columns"_a, "eye"_a, "near_band"_a, "width"_a, "height"_a,
           "parallel"_a, "counter_clockwise"_a);

  nb::enum_<MergeRule>(module, "MergeRule")
      .value("QUICK", MergeRule::kQuick)
      .value("ACCURATE", MergeRule::kAccurate);

  nb::class_<Work>(module, "Work")
      .def_ro("nodes", &Work::nodes)
      .def_ro("clusters", &Work::clusters)
      .def_ro("triangles", &Work::triangles)
      .def_ro("tiles", &Work::tiles)
      .def_ro("queries", &Work::queries);

  nb::class_<Answer>(module, "Answer")
      .def_ro("snapshot", &Answer::snapshot)
      .def_ro("work", &Answer::work)
      .def_ro("milliseconds", &Answer::milliseconds)
      .def(
          "ids", [](Answer& self) { return Out<uint32_t, -1>(self.ids.data(), {self.ids.size()}); },
          nb::rv_policy::reference_internal)
      .def("in_frustum", in_frustum, "views"_a);

  nb::class_<Culler>(module, "Culler")
      .def(
          "__init__",
          [](Culler* self, bool occlusion, int threads, double budget_ms, MergeRule rule,
             double buffer_scale) {
            require(threads > 0 && buffer_scale > 0 && buffer_scale <= 1,
                    "an option is out of range");
            new (self) Culler({occlusion, threads, budget_ms, rule, buffer_scale});
          },
          "occlusion"_a, "threads"_a, "budget_ms"_a, "rule"_a, "buffer_scale"_a)
      .def(
          "cull",
          [](Culler& self, Scene& scene, const View& view) {
            return self.cull(scene.snapshot(), {&view, 1});
          },
          "scene"_a, "view"_a, WithoutGil())
      .def(
          "cull_all",
          [](Culler& self, Scene& scene, const std::vector<View>& views) {
            return self.cull(scene.snapshot(), views);
          },
          "scene"_a, "views"_a, WithoutGil())
      .def(
          "depth",
          [](Culler& self, Scene& scene, const View& view) {
            std::vector<float> depth(size_t(view.width) * view.height);
            {
              const nb::gil_scoped_release release;
              self.draw_depth(*scene.snapshot(), view, depth.data());
            }
            return to_array<Out<float, -1, -1>>(std::move(depth),
                                                {size_t(view.height), size_t(view.width)});
          },
          "scene"_a, "view"_a);
}

}  // namespace viscull
