// Letting go of the GIL, and taking it back.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>

namespace bagwood {

namespace nb = nanobind;

// At exit, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding its stack.
// Through C++ frames, that aborts the process. So the thread sleeps here until the process ends, as
// it does in later Pythons. `call` may use only Python's C functions, which throw nothing else.
template <class Call>
auto or_sleep(Call call) {
  try {
    return call();
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

// Other Python threads run while this lives.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() { take(); }

  // Handles signals, then calls report(done) unless it is None. Only for the thread that made this.
  void call_back(nb::handle report, size_t done) const {
    take();
    const struct Release {
      ~Release() { PyEval_SaveThread(); }
    } release;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (report.is_none()) return;
    const auto call = [&] { return PyObject_CallFunction(report.ptr(), "n", Py_ssize_t(done)); };
    if (!nb::steal(or_sleep(call)).is_valid()) throw nb::python_error();
  }

 private:
  void take() const {
    or_sleep([&] { PyEval_RestoreThread(state_); });
  }

  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace bagwood
