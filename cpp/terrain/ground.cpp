#include "terrain/ground.hpp"

#include <algorithm>

#include "support/interrupts.hpp"

namespace viscull {
namespace {

// Tiles meet if they miss by under this share of a cell, which no pixel can be relied on to show.
constexpr double kSeam = 1e-6;
// So that every index on the grid, and every sum of two, fits an int.
constexpr double kFarthestIndex = 1 << 29;
// Rims are gathered in squares of this many cells.
constexpr int kRimSide = 8;

}  // namespace

std::optional<Ground::Member> Ground::member_for(uint32_t id, const Patch& patch) const {
  if (patch.lattice.up != lattice_.up) return {};
  const Vec3 shift = lattice_.on_grid(patch.lattice.origin);
  const int ends[] = {patch.range.right, patch.range.bottom};
  Member member{&patch, id, {}};
  for (int axis = 0; axis < 2; ++axis) {
    const double stretch = patch.lattice.cell[axis] / lattice_.cell[axis] - 1;
    const double miss = std::abs(std::remainder(shift[axis], 1)) + std::abs(stretch) * ends[axis];
    if (!(miss < kSeam && std::abs(shift[axis]) + ends[axis] < kFarthestIndex)) return {};
    member.shift[axis] = int(std::round(shift[axis]));
  }
  return member;
}

// Whether it has other heights in a cell that the ground has already, as a lake's surface does.
bool Ground::clashes(const Member& member) const {
  const auto on_grid = [](const Member& each) {
    const auto [left, top, right, bottom] = each.patch->range;
    return CellRange{left + each.shift[0], top + each.shift[1], right + each.shift[0],
                     bottom + each.shift[1]};
  };
  const auto height = [&](const Member& each, int column, int row) {
    const Facets cell = each.patch->cell(column - each.shift[0], row - each.shift[1]);
    return cell.is_whole() ? cell.first + each.patch->lattice.origin[lattice_.up] : NAN;
  };
  const double seam = kSeam * std::min(lattice_.cell[0], lattice_.cell[1]);
  const CellRange own = on_grid(member);
  for (int top = own.top & -kSide; top < own.bottom; top += kSide) {
    for (int left = own.left & -kSide; left < own.right; left += kSide) {
      const auto found = pages_.find(key_of(left, top));
      if (found == pages_.end()) continue;
      for (const Member& other : found->second.members) {
        const CellRange its = on_grid(other);
        for (int row = std::max({top, own.top, its.top});
             row < std::min({top + kSide, own.bottom, its.bottom}); ++row) {
          for (int column = std::max({left, own.left, its.left});
               column < std::min({left + kSide, own.right, its.right}); ++column) {
            if (std::abs(height(member, column, row) - height(other, column, row)) > seam)
              return true;
          }
        }
      }
    }
  }
  return false;
}

// A page's rims depend on the ring of cells round it, and their cracks on the ring round that.
template <class Visit>
void Ground::each_page_near(const Member& member, Visit visit) {
  const auto [left, top, right, bottom] = member.patch->range;
  const auto [across, down] = member.shift;
  for (int row = (top + down - 2) & -kSide; row < bottom + down + 2; row += kSide) {
    for (int column = (left + across - 2) & -kSide; column < right + across + 2; column += kSide) {
      Page& page = pages_[key_of(column, row)];
      page.corner[0] = column;
      page.corner[1] = row;
      page.is_stale = is_stale_ = true;
      visit(page);
    }
  }
}

// If memory runs out in one of these, it may be called again.
bool Ground::add(uint32_t id, const PatchPointer& patch) {
  const std::optional<Member> member = member_for(id, *patch);
  if (!member || clashes(*member)) return false;
  patches_[id] = patch;
  exact_count_ += patch->max_error == 0;
  each_page_near(*member, [&](Page& page) { page.members.push_back(*member); });
  return true;
}

void Ground::remove(uint32_t id) {
  const auto found = patches_.find(id);
  if (found == patches_.end()) return;
  each_page_near(*member_for(id, *found->second), [&](Page& page) {
    std::erase_if(page.members, [&](const Member& member) { return member.id == id; });
  });
  exact_count_ -= found->second->max_error == 0;
  patches_.erase(found);
}

void Ground::mend() {
  if (!is_stale_) return;
  std::erase_if(pages_, [](const auto& entry) { return entry.second.members.empty(); });
  bounds_ = Box::nothing();
  rims_.clear();
  for (auto& [key, page] : pages_) {
    if (page.is_stale) renew(page);
    bounds_.include(page.bounds);
    rims_.insert(rims_.end(), page.rims.begin(), page.rims.end());
  }
  is_stale_ = false;
}

void Ground::renew(Page& page) const {
  heed_interrupts();
  struct Vertex {
    double lowest = kInfinity, highest = -kInfinity, error = 0;
    bool has_cell = false;  // the one that begins here
  };
  constexpr int kMargin = 2, kWide = kSide + 2 * kMargin + 1;
  std::vector<Vertex> vertices(kWide * kWide);
  const auto at = [&](int u, int v) -> Vertex& {
    return vertices[(v + kMargin) * kWide + u + kMargin];
  };

  for (const auto& [patch, id, shift] : page.members) {
    const int across = shift[0] - page.corner[0], down = shift[1] - page.corner[1];
    const double lift = patch->lattice.origin[lattice_.up] - lattice_.origin[lattice_.up];
    const auto [left, top, right, bottom] = patch->range;
    for (int v = std::max(top + down, -kMargin); v < std::min(bottom + down, kSide + kMargin);
         ++v) {
      for (int u = std::max(left + across, -kMargin); u < std::min(right + across, kSide + kMargin);
           ++u) {
        const Facets cell = patch->cell(u - across, v - down);
        if (!cell.is_whole()) continue;
        at(u, v).has_cell = true;
        const double heights[] = {cell.first, cell.across, cell.down, cell.last};
        for (int corner = 0; corner < 4; ++corner) {
          Vertex& vertex = at(u + corner % 2, v + corner / 2);
          vertex.lowest = std::min(vertex.lowest, heights[corner] + lift);
          vertex.highest = std::max(vertex.highest, heights[corner] + lift);
          vertex.error = std::max(vertex.error, patch->max_error);
        }
      }
    }
  }

  // Where patches disagree there is a crack, or one lies over another.
  const double seam = kSeam * std::min(lattice_.cell[0], lattice_.cell[1]);
  for (int v = -1; v <= kSide + 1; ++v) {
    for (int u = -1; u <= kSide + 1; ++u) {
      if (at(u, v).highest - at(u, v).lowest <= seam) continue;
      for (int cell = 0; cell < 4; ++cell) at(u - cell % 2, v - cell / 2).has_cell = false;
    }
  }

  constexpr int kSquares = kSide / kRimSide;
  std::vector<Box> rims(kSquares * kSquares * 4, Box::nothing());
  page.bounds = Box::nothing();
  for (int v = 0; v < kSide; ++v) {
    for (int u = 0; u < kSide; ++u) {
      const Vertex& here = at(u, v);
      const bool is_inland = here.has_cell && at(u - 1, v).has_cell && at(u, v - 1).has_cell &&
                             at(u - 1, v - 1).has_cell;
      page.lines[0][u][v] = page.lines[1][v][u] =
          is_inland ? float(here.lowest - here.error) : kNoGround;
      if (!here.has_cell) continue;

      // Ground that may be drawn lower than the heights is taken to stray as far above them.
      const auto include = [&](Box& box, int du, int dv) {
        const Vertex& vertex = at(u + du, v + dv);
        const double column = page.corner[0] + u + du, row = page.corner[1] + v + dv;
        box.include(Box{{column, row, vertex.lowest - vertex.error},
                        {column, row, vertex.highest + vertex.error}});
      };
      include(page.bounds, 0, 0);
      include(page.bounds, 1, 1);
      for (int side = 0; side < 4; ++side) {
        const int axis = side / 2, end = side % 2, outward = 2 * end - 1;
        if ((axis ? at(u, v + outward) : at(u + outward, v)).has_cell) continue;
        Box& rim = rims[(v / kRimSide * kSquares + u / kRimSide) * 4 + side];
        for (const int along : {0, 1}) axis ? include(rim, along, end) : include(rim, end, along);
      }
    }
  }
  page.rims.clear();
  for (int index = 0; index < int(rims.size()); ++index) {
    if (!rims[index].empty()) page.rims.push_back({rims[index], index % 4 / 2, index % 2 == 0});
  }
  page.is_stale = false;
}

bool Ground::is_under(const Box& in_world) const {
  const Box box = lattice_.on_grid(in_world);
  int first[2], last[2];
  for (int axis = 0; axis < 2; ++axis) {
    if (box.hi[axis] < bounds_.lo[axis] || box.lo[axis] > bounds_.hi[axis]) return true;
    first[axis] = int(std::floor(std::max(box.lo[axis], bounds_.lo[axis]))) & -kSide;
    last[axis] = int(std::floor(std::min(box.hi[axis], bounds_.hi[axis])));
  }
  // With a box this large, the answer is not worth its cost.
  if (std::max(last[0] - first[0], last[1] - first[1]) > 64 * kSide) return false;
  for (int row = first[1]; row <= last[1]; row += kSide) {
    for (int column = first[0]; column <= last[0]; column += kSide) {
      const auto found = pages_.find(key_of(column, row));
      if (found == pages_.end()) continue;
      for (const Member& member : found->second.members) {
        if (!member.patch->is_under(in_world)) return false;
      }
    }
  }
  return true;
}

void Ground::read_line(int axis, int line, int first, int step, int count, float* heights) const {
  while (count) {
    const int place = first & (kSide - 1);
    const int run = std::min(count, step > 0 ? kSide - place : place + 1);
    const auto found = pages_.find(axis ? key_of(first, line) : key_of(line, first));
    if (found == pages_.end()) {
      std::fill_n(heights, run, kNoGround);
    } else if (const float* from = &found->second.lines[axis][line & (kSide - 1)][place];
               step > 0) {
      std::copy_n(from, run, heights);
    } else {
      std::reverse_copy(from + 1 - run, from + 1, heights);
    }
    first += step * run;
    heights += run;
    count -= run;
  }
}

void Grounds::place(uint32_t id, const PatchPointer& patch) {
  for (Ground& ground : grounds_) ground.remove(id);
  if (!patch) return;
  if (std::ranges::none_of(grounds_, [&](Ground& ground) { return ground.add(id, patch); }))
    grounds_.emplace_back(patch->lattice).add(id, patch);
}

void Grounds::mend() {
  std::erase_if(grounds_, [](const Ground& ground) { return ground.patches().empty(); });
  for (Ground& ground : grounds_) ground.mend();
}

const Ground* Grounds::nearest(const Vec3& point) const {
  const Ground* best = nullptr;
  double least = kInfinity;
  for (const Ground& ground : grounds_) {
    if (ground.bounds().empty()) continue;
    const Lattice& lattice = ground.lattice();
    Box box{lattice.in_world(ground.bounds().lo), lattice.in_world(ground.bounds().hi)};
    box.lo[lattice.up] = box.hi[lattice.up] = point[lattice.up];
    if (const double square = box.squared_distance(point); square < least)
      least = square, best = &ground;
  }
  return best;
}

}  // namespace viscull
