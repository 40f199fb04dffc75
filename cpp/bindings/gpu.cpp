// What the GPU's culler needs of the core.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <unordered_map>

#include "bindings/arrays.hpp"
#include "bindings/handles.hpp"
#include "frame/answer.hpp"

namespace viscull {
namespace {

using namespace nb::literals;
using IdArray = In<uint32_t, -1>;

void check(const Scene& scene, const IdArray& ids) {
  require(
      std::ranges::all_of(items<uint32_t>(ids), [&](uint32_t id) { return id < scene.id_limit(); }),
      "an id is out of range");
}

// A look is the index of its first object, its mesh, and its levels' distances and meshes.
auto object_parts(SharedScene& shared, IdArray ids) {
  std::vector<uint8_t> is_present;
  std::vector<Box> boxes;
  std::vector<uint32_t> layers;
  std::vector<std::array<float, 2>> limits;
  std::vector<int32_t> look_numbers;
  std::vector<std::tuple<size_t, MaybeMesh, std::vector<double>, std::vector<MaybeMesh>>> looks;
  without_gil([&] {
    shared.peek([&](const Scene& scene) {
      check(scene, ids);
      std::unordered_map<const Look*, int32_t> numbers;
      for (const uint32_t id : items<uint32_t>(ids)) {
        const Object& object = scene.object(id);
        const auto [entry, is_new] = numbers.try_emplace(scene.look(id), int32_t(looks.size()));
        if (is_new) {
          const Look look = entry->first ? *entry->first : Look{};
          const auto [distances, meshes] = levels_of(look);
          looks.emplace_back(boxes.size(), handle_of(look.mesh), distances, meshes);
        }
        look_numbers.push_back(entry->second);
        is_present.push_back(object.enabled && !object.box.empty());
        boxes.push_back(is_present.back() ? object.box : Box{});
        layers.push_back(scene.limit(id).layers);
        limits.push_back({scene.limit(id).distance, scene.limit(id).pixels});
      }
    });
  });
  return std::tuple(to_list<bool>(std::move(is_present)), to_rows<double, 6>(std::move(boxes)),
                    to_list<uint32_t>(std::move(layers)), to_rows<float, 2>(std::move(limits)),
                    to_list<int32_t>(std::move(look_numbers)), looks);
}

// Each one's transform, the middle of its meshes, and its size. All are zero if it hides nothing.
auto occluder_placings(SharedScene& shared, IdArray ids) {
  struct Placing {
    Affine transform;
    Vec3 middle;
    double girth;
  };
  std::vector<Placing> placings(ids.size());
  without_gil([&] {
    shared.peek([&](const Scene& scene) {
      check(scene, ids);
      for (size_t index = 0; index < placings.size(); ++index) {
        const uint32_t id = ids.data()[index];
        if (scene.object(id).hides)
          placings[index] = {scene.transform(id), scene.look(id)->bounds().center(),
                             scene.object(id).box.girth()};
      }
    });
  });
  return to_rows<double, 16>(std::move(placings));
}

auto answer_for(SharedScene& shared, const std::vector<View>& views, uint32_t layers, bool grouped,
                bool used_horizon, IdArray ids, In<uint8_t, -1> levels, double milliseconds) {
  require(ids.size() == levels.size(), "there must be a level for each id");
  Answer answer{.milliseconds = milliseconds, .used_buffer = true};
  without_gil([&] {
    shared.read([&](const Scene& scene) {
      check(scene, ids);
      for (size_t index = 0; index < ids.size(); ++index) {
        // Another thread may have changed the scene since the GPU saw it.
        const uint32_t id = ids.data()[index];
        if (!scene.object(id).enabled) continue;
        answer.ids.push(id);
        if (!scene.has_levels()) continue;
        const Look* look = scene.look(id);
        answer.levels.push_back(
            uint8_t(std::min<size_t>(levels.data()[index], look ? look->coarser.size() : 0)));
      }
      answer.id_limit = scene.id_limit();
      if (grouped) answer.batches = sort_into_batches(scene, answer.ids, answer.levels);
      answer.tally = std::make_shared<Tally>(scene, views, layers,
                                             StageChoice{used_horizon && !scene.grounds().empty()},
                                             answer.ids.size(), true);
      if (!answer.tally->is_done()) shared.watch(answer.tally);
    });
  });
  auto kept = to_list<uint32_t>(std::move(answer.ids));
  return std::pair(std::move(kept), std::move(answer));
}

// The slopes, padded to a multiple of `width`; the cell size; the up axis; the first sector and
// their number; and the rings' number, shift and offset. None if the view has no table.
auto find_horizons(Horizons& self, SharedScene& shared, const View& view, uint32_t layers,
                   size_t width) {
  const HorizonTable* table = without_gil([&] {
    return shared.read(
        [&](const Scene& scene) { return self.prepare(scene, view, layers, {true}).horizon; });
  });
  const auto parts = [&] {
    std::vector<float> slopes(table->slopes, table->slopes + 2 * table->rings * table->width);
    slopes.resize((slopes.size() / width + 1) * width);
    return std::tuple(to_list<float>(std::move(slopes)),
                      std::pair(table->lattice.cell[0], table->lattice.cell[1]), table->lattice.up,
                      std::pair(table->first_sector, table->width),
                      std::tuple(table->rings, table->scale.shift, table->scale.offset));
  };
  return table ? std::optional(parts()) : std::nullopt;
}

}  // namespace

void bind_gpu(nb::module_& module) {
  module.def("object_parts", object_parts, "scene"_a, "ids"_a);
  module.def("occluder_placings", occluder_placings, "scene"_a, "ids"_a);
  module.def("answer_for", answer_for, "scene"_a, "views"_a, "layers"_a, "grouped"_a,
             "used_horizon"_a, "ids"_a, "levels"_a, "milliseconds"_a);
  nb::class_<Horizons>(module, "Horizons")
      .def(nb::init<>())
      .def("find", find_horizons, "scene"_a, "view"_a, "layers"_a, "width"_a);
}

}  // namespace viscull
