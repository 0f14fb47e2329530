#include <kiln/profile.h>
#include <kiln/replay.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "runtime/bindings/python/core/bindings.h"
#include "runtime/bindings/python/core/gil.h"
#include "runtime/bindings/python/core/runtime_object.h"
#include "runtime/bindings/python/core/tensor_object.h"

namespace kiln::python {
namespace {

/// Takes the tensors out of Python's objects, and notes what a launch must do for those objects.
class Operands {
 public:
  std::vector<Tensor> take(nb::handle objects, bool are_written) {
    std::vector<Tensor> tensors;
    for (const nb::handle object : objects) {
      const auto& given = nb::cast<const TensorObject&>(object);
      if (are_written) {
        given.check_writable();
        written_.push_back(nb::borrow(object));
      }
      if (given.owner) borrowed_.emplace_back(given.tensor.buffer(), given.owner);
      tensors.push_back(given.tensor);
    }
    return tensors;
  }

  /// `start` launches without the GIL, and is told whether it must return an event.
  template <typename Start>
  Event launch(RuntimeObject& runtime, bool wants_event, const Start& start) const {
    const bool needs_event = wants_event || (!runtime.is_cpu() && !borrowed_.empty());
    const Event event = without_gil([&] { return start(needs_event); });
    for (const auto& [buffer, owner] : borrowed_) runtime.hold(event, buffer, owner);
    std::vector<Tensor> shared;
    for (const nb::object& object : written_) {
      const TensorObject& output = *nb::inst_ptr<TensorObject>(object);
      output.tell_lender();
      if (output.is_shared()) shared.push_back(output.tensor);
    }
    if (!shared.empty()) check_shared_outputs(runtime.runtime(), shared);
    runtime.release_finished();
    return wants_event ? event : Event();
  }

 private:
  std::vector<nb::object> written_;
  std::vector<std::pair<Buffer, nb::object>> borrowed_;
};

/// `workspace` holds one tensor or none.
Event run_plan(const Plan& plan, RuntimeObject& runtime, const nb::list& inputs, const nb::list& outputs,
               const nb::list& workspace, std::uintptr_t queue, const std::vector<Event>& after,
               bool wants_event) {
  Operands operands;
  const std::vector<Tensor> read = operands.take(inputs, false);
  const std::vector<Tensor> written = operands.take(outputs, true);
  const std::vector<Tensor> scratch = operands.take(workspace, true);
  const RunOptions options{handle_at<cl_command_queue>(queue), after,
                           scratch.empty() ? nullptr : scratch.data()};
  return operands.launch(runtime, wants_event, [&](bool needs_event) {
    if (needs_event) return plan.run(read, written, options);
    plan.enqueue(read, written, options);
    return Event();
  });
}

Profile profile_plan(const Plan& plan, RuntimeObject& runtime, const nb::list& inputs, int runs,
                     const Descriptor& descriptor) {
  const std::vector<Tensor> read = Operands().take(inputs, false);
  return without_gil([&] { return profile(runtime.runtime(), plan, read, {runs, descriptor}); });
}

class ReplayObject {
 public:
  /// Each step is a plan, its inputs and its outputs.
  ReplayObject(RuntimeObject& runtime, const nb::list& steps, std::uintptr_t queue,
               std::optional<bool> use_command_buffers)
      : replay_(record(runtime, steps, {handle_at<cl_command_queue>(queue), use_command_buffers})) {}

  const Replay& replay() const { return replay_; }

  Event run(RuntimeObject& runtime, const std::vector<Event>& after, bool wants_event) const {
    return operands_.launch(runtime, wants_event, [&](bool needs_event) {
      if (needs_event) return replay_.run(after);
      replay_.enqueue(after);
      return Event();
    });
  }

 private:
  Replay record(RuntimeObject& runtime, const nb::list& given, const ReplayOptions& options) {
    std::vector<ReplayStep> steps;
    for (const nb::handle step : given)
      steps.push_back(
          {nb::cast<Plan>(step[0]), operands_.take(step[1], false), operands_.take(step[2], true)});
    return without_gil([&] { return Replay(runtime.runtime(), steps, options); });
  }

  Operands operands_;
  Replay replay_;
};

void wait_for_event(const Event& event) {
  const WithoutGil released(WithoutGil::wait);
  event.wait();
}

bool wait_for_plan(const PlanFuture& future, double seconds) {
  const WithoutGil released(WithoutGil::wait);
  return future.wait_for(std::chrono::ceil<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds)));
}

}  // namespace

void bind_plans(nb::module_& module) {
  const nb::call_guard<WithoutGil> releases_gil;
  nb::class_<Event>(module, "Event")
      .def("wait", wait_for_event)
      .def("done", &Event::done)
      .def("native", [](const Event& self) { return reinterpret_cast<std::uintptr_t>(self.native()); });
  nb::class_<Plan>(module, "Plan")
      .def("run", run_plan)
      .def("profile", profile_plan)
      .def("workspace_bytes", &Plan::workspace_bytes, releases_gil)
      .def("launch_count", &Plan::launch_count, releases_gil);
  nb::class_<PlanFuture>(module, "PlanFuture")
      .def("wait_for", wait_for_plan)
      .def("get", &PlanFuture::get, releases_gil);
  nb::class_<ReplayObject>(module, "Replay")
      .def(nb::init<RuntimeObject&, const nb::list&, std::uintptr_t, std::optional<bool>>(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg().none())
      .def("run", &ReplayObject::run)
      .def("launch_count", [](const ReplayObject& self) { return self.replay().launch_count(); })
      .def("uses_command_buffers",
           [](const ReplayObject& self) { return self.replay().uses_command_buffers(); });
}

}  // namespace kiln::python
