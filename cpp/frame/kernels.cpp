// Compiled once for each instruction set, which VISCULL_ISA names.
#include "frame/kernels.hpp"

#include "baseline/full_raster.hpp"
#include "exact/sight_lines.hpp"
#include "exact/sketching.hpp"
#include "frame/beam_walk.hpp"
#include "frame/direct.hpp"
#include "frame/occlusion_walk.hpp"
#include "terrain/sight.hpp"

#define VISCULL_QUOTE(word) #word
#define VISCULL_NAME(macro) VISCULL_QUOTE(macro)

namespace viscull::VISCULL_ISA {

// Constant, so that no code of this instruction set runs on import.
extern constinit const Kernels kKernels = {
    .name = VISCULL_NAME(VISCULL_ISA),
    .walk_frustum = walk_frustum,
    .walk_occlusion = [](const World& world, const Orders& orders,
                         Scratch& scratch) { OcclusionWalk(world, orders, scratch).run(); },
    .walk_beam = walk_beam,
    .passes_limits = passes_limits,
    .halve_skyline = halve_skyline,
    .raise_horizon = raise_horizon,
    .is_clear = is_clear,
    .draw_list = draw_list,
    .draw_shape = draw_shape,
    .test_list = test_list,
    .test_rect = rect_shows,
    .test_boxes = test_boxes,
    .merge_buffers = merge_buffers,
    .walk_unhidden = walk_unhidden,
    .sketch_object = sketch_object,
    .finish_sketch = finish_sketch,
    .is_blocked = is_blocked,
    .draw_whole_shape = draw_whole_shape,
    .draw_list_in_full = draw_list_in_full,
    .find_farthest = find_farthest,
    .rect_shows_in_either = rect_shows_in_either,
    .packet_shows_in_either = packet_shows_in_either,
};

}  // namespace viscull::VISCULL_ISA
