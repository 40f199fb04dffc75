#pragma once

#include <string>
#include <vector>

#include "frame/scratch.hpp"

namespace viscull {

// The entry points of one instruction set. The world must have a tree.
struct Kernels {
  const char* name;
  void (*walk_frustum)(const World&, const View&, Scratch&);
  void (*walk_occlusion)(const World&, Scratch&);
};

// Those that this CPU runs, the best last.
std::vector<const Kernels*> available_kernels();

const Kernels& active_kernels();
void activate_kernels(const std::string& name);

}  // namespace viscull
