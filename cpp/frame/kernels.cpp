// Compiled once for each instruction set, which VISCULL_ISA names.
#include "frame/kernels.hpp"

#include "frame/occlusion_walk.hpp"

#define VISCULL_QUOTE(word) #word
#define VISCULL_NAME(macro) VISCULL_QUOTE(macro)

namespace viscull::VISCULL_ISA {

extern const Kernels kKernels = {
    .name = VISCULL_NAME(VISCULL_ISA),
    .walk_frustum = walk_frustum,
    .walk_occlusion = [](const World& world,
                         Scratch& scratch) { OcclusionWalk(world, scratch).run(); },
};

}  // namespace viscull::VISCULL_ISA
