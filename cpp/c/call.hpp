// Turns the core's exceptions into status codes. Every function that can fail runs inside call().
#pragma once

#include <viscull.h>

#include "c/arguments.hpp"

namespace viscull::c {

// Sets aside what this thread needs in order to report a failure.
void prepare_thread() noexcept;

// Call it in a catch block. It also sets the thread's last error.
viscull_status status_of_exception() noexcept;

template <class Body>
viscull_status call(Body body) noexcept {
  prepare_thread();
  try {
    body();
    return VISCULL_OK;
  } catch (...) {
    return status_of_exception();
  }
}

// For a function that gives a new handle, which make() returns.
template <class Handle, class Make>
viscull_status create(const char* name, Handle** handle, Make make) noexcept {
  return call([&] {
    required(name, handle) = nullptr;
    *handle = make();
  });
}

}  // namespace viscull::c
