// Reads C's pointers and counts as the core's types. It checks only what the core cannot see.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "support/checks.hpp"

namespace viscull::c {

// Throws "<name> <complaint>" unless the condition holds.
void require(bool condition, const char* name, const char* complaint);
using viscull::require;

template <class T>
T& required(const char* name, T* pointer) {
  require(pointer, name, "is NULL");
  return *pointer;
}

// A negative count that was cast to size_t fails here.
void check_array(const char* name, const void* data, size_t count, size_t item_bytes);

// `count` items, each made of a whole number of the array's values.
template <class Item>
std::span<const Item> items(const char* name, const void* data, size_t count) {
  check_array(name, data, count, sizeof(Item));
  return {static_cast<const Item*>(data), count};
}

template <class T>
std::span<T> output(const char* name, T* data, size_t count) {
  check_array(name, data, count, sizeof(T));
  return {data, count};
}

// For the queries in which the core takes NaN to mean "no point".
std::span<const Vec3> finite_points(const char* name, const double* data, size_t count);

// From column-major 4 x 4 matrices.
Affine read_affine(const char* name, const double* matrix);
std::vector<Affine> read_affines(const char* name, const double* matrices, size_t count);

void check_flags(const char* name, uint32_t flags, uint32_t allowed);

}  // namespace viscull::c
