// The tree over a scene's objects, kept up as they come, go and move.
//
// A short move rewrites one lane. An object that leaves its node's neighbourhood is taken out and
// put in afresh, and a node that overflows is split, as in an R-tree (Guttman, 1984). Those steps
// are greedy, so a node whose children have come to overlap has its upper levels rebuilt. Each such
// rebuild takes a bounded number of subtrees whole, and so is short at any height.
#pragma once

#include <span>
#include <vector>

#include "scene/object.hpp"
#include "support/bits.hpp"
#include "support/buffer.hpp"

namespace viscull {

class ObjectTree {
 public:
  // `limits` is by id, and may be empty while every object has the default.
  ObjectTree(Buffer<Object>& objects, const Buffer<Limit>& limits)
      : objects_(objects), object_limits_(limits) {}

  // Allows `count` calls of update(), none of which can then fail.
  void prepare(size_t count);

  // These call for the memory that update() will need: first the one, some time later the other.
  void foresee_object(uint32_t id) const { prefetch(&objects_[id]); }
  void foresee_node(uint32_t id) const;

  // Follows a change to an object's box alone, or to anything about it.
  void update_box(uint32_t id);
  void update(uint32_t id);

  // After updates, the tree may be walked only when it has been mended.
  bool needs_mending() const { return needs_mending_; }
  void mend();

  void describe(World& world) const;
  size_t node_count() const { return nodes_.size(); }
  // By node: sets the bits of the lanes that lead from the root to an object, if it is in the tree.
  void mark_way_to(uint32_t id, std::span<uint16_t> lanes) const;

 private:
  // Object::place of one that is to be put in.
  static constexpr uint32_t kWaiting = kNothing - 1;

  // Leaf::id in this class is an object's id or a branch, as in Members.
  static bool is_branch(uint32_t member) { return int32_t(member) < 0; }
  static uint32_t branch_to(uint32_t node) { return node | Members::kBranch; }
  static uint32_t node_of(uint32_t member) { return member & INT32_MAX; }

  struct Family {
    uint32_t place;  // in its parent; kNothing for the root and for a free node
    uint32_t count;  // of the objects below
    uint32_t wear;   // objects put in below it since it was built
    bool is_stale;   // whether it is in stale_
  };

  // object_tree.cpp: single nodes, and changes in place.
  uint32_t new_node();
  void free_node(uint32_t node);
  Box box_of(uint32_t node) const;
  Leaf leaf_of(uint32_t member) const;
  size_t leaves_of(uint32_t node, Leaf* leaves) const;
  uint32_t count_of(uint32_t member) const {
    return is_branch(member) ? families_[node_of(member)].count : 1;
  }
  void link(uint32_t node, int lane, uint32_t member);
  Limit limit_of(uint32_t node) const;
  bool set_limit(uint32_t node, int lane, const Limit& limit);
  void vacate(uint32_t place);
  void fill(uint32_t node, std::span<const Leaf> leaves);
  void fit(uint32_t node);
  void renew(uint32_t node);
  bool stretch(uint32_t node, const Box& box);
  void mark_stale(uint32_t node);
  void take_out(uint32_t id);
  void wait(uint32_t id);
  void refit_stale(bool may_dissolve);
  bool report(uint32_t node);
  bool dissolve(uint32_t node);

  // object_tree_growth.cpp: putting objects in, and building.
  void insert_waiting();
  uint32_t step_down(uint32_t node, const Box& box) const;
  void insert(uint32_t node, uint32_t id);
  void add_child(uint32_t node, Leaf leaf);
  void regroup(uint32_t node);
  void build(uint32_t node, std::span<Leaf> leaves);
  void list_everything(bool from_tree);
  void rebuild();

  Buffer<Object>& objects_;
  const Buffer<Limit>& object_limits_;

  // By node. `limits_` is empty while `object_limits_` is.
  Buffer<Node> nodes_;
  Buffer<Members> members_;
  Buffer<Limits> limits_;
  Buffer<Family> families_;

  Buffer<uint32_t> free_nodes_;
  Buffer<uint32_t> stale_;    // nodes whose box, or whose lane in their parent, is out of date
  Buffer<uint32_t> worn_;     // nodes to be regrouped
  Buffer<uint32_t> waiting_;  // ids; one counts only while its place is kWaiting
  bool needs_mending_ = false;
  bool is_sound_ = true;  // if not, places mean nothing and the next mend() starts afresh
};

}  // namespace viscull
