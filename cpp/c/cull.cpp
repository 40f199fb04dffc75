#include "c/call.hpp"
#include "c/handles.hpp"
#include "cull/culler.hpp"

struct viscull_culler {
  std::shared_ptr<viscull::SharedScene> scene;
  viscull::Culler culler;
  viscull::Buffer<uint32_t> ids;  // of the last cull
};

using namespace viscull;
using namespace viscull::c;

viscull_status viscull_culler_create(viscull_scene* scene, const viscull_culler_options* options,
                                     viscull_culler** culler) {
  return create("culler", culler, [&] {
    const auto& shared = required("scene", scene).shared;
    const auto [flags, threads, budget_ms] = options ? *options : viscull_culler_options{};
    check_flags("options' flags", flags, VISCULL_NO_OCCLUSION | VISCULL_NO_HORIZON);
    const CullOptions chosen{.occlusion = !(flags & VISCULL_NO_OCCLUSION),
                             .threads = threads ? threads : 1,
                             .budget_ms = budget_ms != 0 ? budget_ms : kInfinity,
                             .stages = {.horizon = !(flags & VISCULL_NO_HORIZON)}};
    return new viscull_culler{shared, {*shared, chosen}, {}};
  });
}

void viscull_culler_destroy(viscull_culler* culler) { delete culler; }

viscull_status viscull_cull(viscull_culler* culler, const viscull_camera* camera, uint32_t layers,
                            const uint32_t** ids, size_t* count) {
  return call([&] {
    // A caller who ignores a failure then reads no ids.
    if (count) *count = 0;
    required("ids", ids) = nullptr;
    required("count", count);
    const CullRequest request{span_of(required("camera", camera).view), layers};
    required("culler", culler).culler.cull(request, {}).ids.swap(culler->ids);
    *ids = culler->ids.data();
    *count = culler->ids.size();
  });
}
