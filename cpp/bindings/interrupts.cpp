#include "support/interrupts.hpp"

#include <atomic>
#include <chrono>
#include <exception>
#include <memory>

#include "bindings/arrays.hpp"

namespace viscull {
namespace {

using Clock = std::chrono::steady_clock;

// Asking takes the GIL, which another thread may keep for 5 ms.
constexpr std::chrono::milliseconds kBetweenPolls{100};

unsigned long main_thread;
Clock::time_point next_poll;
nb::handle get_handler, default_handler, interrupt_signal;

// Ctrl-C reaches only the main thread, which then pulls this for those that work for it.
struct Brake {
  static inline std::atomic<int> pulled_count = 0;
  std::atomic<bool> is_pulled = false;

  void pull() { pulled_count += !is_pulled.exchange(true); }
  ~Brake() { pulled_count -= is_pulled; }
};

thread_local std::shared_ptr<Brake> own_brake;

// The scene may be locked here, and a program's own handler could use it. So no handler is run:
// the work stops only if the handler is Python's, and any other waits until the call returns.
void poll() {
  // The count comes first, as a thread's first use of its own variables allocates.
  if (Brake::pulled_count && own_brake && own_brake->is_pulled)
    throw std::runtime_error("the work was given up");
  if (PyThread_get_thread_ident() != main_thread || Clock::now() < next_poll) return;
  const nb::gil_scoped_acquire gil;
  next_poll = Clock::now() + kBetweenPolls;
  if (!get_handler(interrupt_signal).is(default_handler) || !PyOS_InterruptOccurred()) return;
  PyErr_SetNone(PyExc_KeyboardInterrupt);
  throw nb::python_error();
}

}  // namespace

void bind_interrupts(nb::module_& module) {
  struct Handle {
    std::shared_ptr<Brake> brake = std::make_shared<Brake>();
  };
  nb::class_<Handle>(module, "Brake")
      .def(nb::init<>())
      .def("fit_to_this_thread", [](const Handle& self) { own_brake = self.brake; })
      .def("pull", [](const Handle& self) { self.brake->pull(); });

  // The functions of `signal` are in Python, where handlers run, and these are not.
  const nb::module_ signals = nb::module_::import_("_signal");
  const auto kept = [&](const char* name) { return nb::object(signals.attr(name)).release(); };
  get_handler = kept("getsignal");
  default_handler = kept("default_int_handler");
  interrupt_signal = kept("SIGINT");
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  heed_interrupts = poll;

  // A thread's first exception allocates, and aborts the program if that is when memory runs out.
  [[maybe_unused]] const volatile int count = std::uncaught_exceptions();
}

}  // namespace viscull
