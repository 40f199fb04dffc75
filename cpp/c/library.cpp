#include <cstdio>
#include <exception>
#include <new>
#include <stdexcept>

#include "c/call.hpp"
#include "simd/dispatch.hpp"

namespace viscull::c {
namespace {

// An array, so that reporting a lack of memory needs none.
thread_local char last_error[512];

viscull_status fail(viscull_status status, const char* message) {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

}  // namespace

// Under MinGW, or after a dlopen, a thread's first use of a thread_local allocates, and aborts if
// memory has run out by then. The C++ runtime keeps its exceptions in one too.
void prepare_thread() noexcept {
  [[maybe_unused]] const char* const volatile message = last_error;
  [[maybe_unused]] const volatile int count = std::uncaught_exceptions();
}

viscull_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return fail(VISCULL_OUT_OF_MEMORY, "out of memory");
  } catch (const std::invalid_argument& error) {
    return fail(VISCULL_INVALID_ARGUMENT, error.what());
  } catch (const std::length_error& error) {
    return fail(VISCULL_OUT_OF_MEMORY, error.what());
  } catch (const std::exception& error) {
    return fail(VISCULL_INTERNAL_ERROR, error.what());
  } catch (...) {
    return fail(VISCULL_INTERNAL_ERROR, "an unknown exception");
  }
}

}  // namespace viscull::c

using namespace viscull;
using namespace viscull::c;

const char* viscull_last_error() { return last_error; }

const char* viscull_version() { return VISCULL_VERSION; }

const char* viscull_simd() { return active_instruction_set(); }

viscull_status viscull_use_simd(const char* name) {
  return call([&] { activate_instruction_set(&required("name", name)); });
}
