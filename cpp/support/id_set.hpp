#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "support/buffer.hpp"

namespace viscull {

// A set of ids that is emptied in the time that it took to fill, however large the scene.
class IdSet {
 public:
  // Empties it, and makes room for every id below `limit`.
  void reset(size_t limit) {
    for (const uint32_t id : ids_) words_[id / 64] = 0;
    ids_.clear();
    words_.resize((limit + 63) / 64);
  }

  bool contains(uint32_t id) const { return words_[id / 64] >> id % 64 & 1; }

  // Returns whether it is new.
  bool insert(uint32_t id) {
    const bool is_new = !contains(id);
    *ids_.extend(1) = id;
    ids_.resize(ids_.size() - !is_new);
    words_[id / 64] |= uint64_t(1) << id % 64;
    return is_new;
  }

  // Makes it the set of `ids`, and takes the repeats out of them.
  void drop_repeats(Buffer<uint32_t>& ids, size_t limit) {
    reset(limit);
    size_t count = 0;
    for (const uint32_t id : ids) {
      ids[count] = id;
      count += insert(id);
    }
    ids.resize(count);
  }

 private:
  std::vector<uint64_t> words_;
  Buffer<uint32_t> ids_;
};

}  // namespace viscull
