// The chunks that share a lattice, joined into one surface, whichever terrains they came from. It
// is kept in pages, so that a change costs what it touches.
#pragma once

#include <list>
#include <optional>
#include <unordered_map>

#include "terrain/patch.hpp"

namespace viscull {

// A height at which nothing can hide, which stays finite through a few sums.
inline constexpr float kNoGround = -1e33f;

// Some edges between whole cells and anything else: a hole, a crack, or the end of the map.
struct Rim {
  Box box;      // on the grid
  int axis;     // across the edges
  bool begins;  // whether the whole cells are on the greater side
};

class Ground {
 public:
  explicit Ground(const Lattice& lattice) : lattice_(lattice) {}

  // Returns false if the patch is on another lattice, or lies over or under this ground.
  bool add(uint32_t id, const PatchPointer& patch);
  void remove(uint32_t id);
  // After those, this must be called before anything below.
  void mend();

  const Lattice& lattice() const { return lattice_; }
  const std::unordered_map<uint32_t, PatchPointer>& patches() const { return patches_; }
  // Of patches that are drawn exactly.
  size_t exact_count() const { return exact_count_; }
  // On the grid.
  const Box& bounds() const { return bounds_; }
  const std::vector<Rim>& rims() const { return rims_; }

  bool is_under(const Box& in_world) const;

  // Writes the least drawn heights at `count` vertices of a line of the grid, from the vertex
  // `first` in steps of 1 or -1. `axis` is across the line. A vertex on a rim has kNoGround.
  void read_line(int axis, int line, int first, int step, int count, float* heights) const;

 private:
  static constexpr int kShift = 6, kSide = 1 << kShift;

  struct Member {
    const Patch* patch;
    uint32_t id;
    int shift[2];  // from its grid to ours
  };

  struct Page {
    float lines[2][kSide][kSide];  // by the axis across them
    int corner[2];
    std::vector<Member> members;  // those that have cells in it or beside it
    std::vector<Rim> rims;
    Box bounds;
    bool is_stale = true;
  };

  static uint64_t key_of(int column, int row) {
    return uint64_t(uint32_t(row >> kShift)) << 32 | uint32_t(column >> kShift);
  }
  std::optional<Member> member_for(uint32_t id, const Patch& patch) const;
  bool clashes(const Member& member) const;
  template <class Visit>
  void each_page_near(const Member& member, Visit visit);
  void renew(Page& page) const;

  Lattice lattice_;
  std::unordered_map<uint32_t, PatchPointer> patches_;
  std::unordered_map<uint64_t, Page> pages_;
  size_t exact_count_ = 0;
  bool is_stale_ = false;
  Box bounds_ = Box::nothing();
  std::vector<Rim> rims_;
};

// All of a scene's.
class Grounds {
 public:
  // Null takes the chunk away.
  void place(uint32_t id, const PatchPointer& patch);
  void mend();

  bool empty() const { return grounds_.empty(); }
  // The one that is nearest, seen from above. Null if there is none.
  const Ground* nearest(const Vec3& point) const;

 private:
  std::list<Ground> grounds_;
};

}  // namespace viscull
