#include "runtime/bindings/python/core/gil.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace kiln::python {
namespace {

std::atomic<int> working_threads = 0;

/// Before 3.14, Python ends a daemon thread that wants the GIL during exit by unwinding its stack, and C++
/// frames turn that into an abort. This leaves it asleep, as later versions do.
template <typename Entry>
auto enter_python(const Entry& entry) noexcept {
  try {
    return entry();
  } catch (...) {
    for (;;) pause();
  }
}

void await_working_threads() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (working_threads > 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

WithoutGil::WithoutGil(Purpose purpose) noexcept : purpose_(purpose) {
  if (purpose_ == work) ++working_threads;
  thread_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  if (purpose_ == work) --working_threads;
  enter_python([this] { PyEval_RestoreThread(thread_); });
}

nb::object call_python(nb::handle function, std::initializer_list<PyObject*> arguments) {
  PyObject* result = enter_python(
      [&] { return PyObject_Vectorcall(function.ptr(), arguments.begin(), arguments.size(), nullptr); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void finish_work_before_exit() {
  // By then no thread can take the GIL, so none can start more.
  Py_AtExit(await_working_threads);
  pthread_atfork(nullptr, nullptr, [] { working_threads = 0; });
}

}  // namespace kiln::python
