// Leaving and entering the interpreter, in ways that survive its exit.
#pragma once

#include <initializer_list>

#include <nanobind/nanobind.h>

namespace kiln::python {

namespace nb = nanobind;

/// Releases the GIL while it lives.
class WithoutGil {
 public:
  /// An exiting process waits for `work`, which may be in a driver's compiler, but not for a `wait`.
  enum Purpose { work, wait };

  explicit WithoutGil(Purpose purpose = work) noexcept;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  Purpose purpose_;
  PyThreadState* thread_;
};

template <typename Work>
auto without_gil(const Work& work) {
  const WithoutGil released;
  return work();
}

/// For a function written in Python, during which the GIL may change hands.
nb::object call_python(nb::handle function, std::initializer_list<PyObject*> arguments);

void finish_work_before_exit();

}  // namespace kiln::python
