#pragma once

#include "exact/cast.hpp"

namespace viscull {

// What an object would look like with nothing before it.
struct Silhouette {
  int64_t pixels;  // within the image
  // Left, top, right and bottom, which may lie beyond the image. NaN if it has no pixels.
  double box[4];
  bool is_cut;  // by the image's edge or the near plane
};

// Draws pictures, and keeps the memory for that from one to the next.
class Painter {
 public:
  static Painter& of_this_thread();

  Picture paint(const Cast& cast);
  Silhouette silhouette(const Actor& actor, const View& view);
  // The tolerance for each point is the sum of `tolerance`, 1/32 of a pixel there, and the share
  // `rounding` of its coordinates.
  void find_seen(const Cast& cast, std::span<const Vec3> points, double tolerance, double rounding,
                 bool* seen);

 private:
  void begin(const View& view);
  void draw_unhidden(const Cast& cast, int left, int top, Picture& picture);

  Scratch scratch_;
  Sketch sketch_;
  Picture lone_;
  Buffer<Part> objects_;
  Buffer<Rect> in_doubt_;
};

}  // namespace viscull
