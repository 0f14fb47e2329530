#include "runtime/bindings/python/core/runtime_object.h"

#include <array>

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "runtime/bindings/python/core/gil.h"
#include "runtime/bindings/python/core/numpy_arrays.h"
#include "runtime/bindings/python/core/options.h"
#include "runtime/bindings/python/core/package.h"
#include "runtime/bindings/python/core/tensor_object.h"

namespace kiln::python {
namespace {

nb::tuple device_fields(const DeviceInfo& device) {
  return nb::make_tuple(device.id, device.name, device.kind, device.vendor, device.platform, device.version,
                        device.driver, device.compute_units, device.memory_bytes, device.chip,
                        device.address_bits, device.process_bits, device.has_compiler, device.unusable);
}

nb::tuple counter_fields(RuntimeObject& self) {
  const Counters counters = self.runtime().counters();
  return nb::make_tuple(counters.compiled, counters.cache_hits, counters.memory_hits, counters.launches,
                        counters.cache_misses, counters.compile_seconds, counters.load_seconds,
                        counters.blocking_compiles, counters.background_compiles, counters.remote_hits);
}

/// A warning's bytes, a log entry's fields, or None.
nb::object take_notice(RuntimeObject& self) {
  const std::optional<Notices::Notice> notice = self.notices().take();
  if (!notice) return nb::none();
  if (const auto* text = std::get_if<std::string>(&*notice)) return nb::bytes(text->data(), text->size());
  const auto& entry = std::get<LogEntry>(*notice);
  constexpr std::array kinds{"cache_hit", "bundle_hit", "miss", "compiled", "remote_hit"};
  return nb::make_tuple(kinds.at(static_cast<std::size_t>(entry.kind)), entry.descriptor, entry.kernels,
                        entry.seconds, entry.in_background);
}

nb::object allocate_tensor(RuntimeObject& self, nb::handle type) {
  const TensorType wanted = type_from_python(type);
  return to_python({without_gil([&] { return self.runtime().empty(wanted); }), nb::find(self)});
}

nb::object wrap_array(RuntimeObject& self, const nb::object& array) {
  const std::optional<HostView> view = view_numpy(array);
  if (!view) return nb::none();
  return to_python({self.wrap(view->data, view->type), nb::find(self), array, view->is_writable});
}

nb::object wrap_buffer(RuntimeObject& self, std::uintptr_t address, const nb::object& owner) {
  const Buffer buffer = self.runtime().wrap(handle_at<cl_mem>(address));
  const TensorType bytes{DType::u8, {static_cast<std::int64_t>(buffer.size())}};
  return to_python({Tensor(buffer, bytes), nb::find(self), owner});
}

void finish_queue(RuntimeObject& self) {
  {
    const WithoutGil released(WithoutGil::wait);
    self.runtime().finish();
  }
  self.release_finished();
}

}  // namespace

RuntimeObject::RuntimeObject(const nb::dict& options, std::uintptr_t queue) {
  RuntimeOptions settings = read_options(options);
  settings.on_warning = [notices = notices_](std::string_view text) { notices->add(std::string(text)); };
  if (!options["on_log"].is_none())
    settings.on_log = [notices = notices_](const LogEntry& entry) { notices->add(entry); };
  const WithoutGil released;
  runtime_ = queue == 0 ? Runtime(settings) : Runtime(handle_at<cl_command_queue>(queue), settings);
  is_cpu_ = runtime_->native_queue() == nullptr;
}

RuntimeObject::~RuntimeObject() {
  const WithoutGil released;
  for (const BorrowedMemory& memory : borrowed_) {
    try {
      memory.launch.wait();
    } catch (const Error&) {
      // It has ended all the same, or else this is a forked child, in which nothing runs.
    }
  }
  runtime_.reset();
}

Tensor RuntimeObject::wrap(void* data, const TensorType& type) {
  std::optional<Tensor>& known = wrapped_[reinterpret_cast<std::uintptr_t>(data) % wrapped_.size()];
  if (!known || known->buffer().data() != data || known->type() != type)
    known = Tensor(runtime_->wrap(data, type.span_bytes()), type);
  return *known;
}

void RuntimeObject::hold(const Event& launch, const Buffer& buffer, nb::object owner) {
  if (!is_cpu_ && owner) borrowed_.push_back({launch, std::move(owner), buffer});
}

void RuntimeObject::release_finished() {
  while (!borrowed_.empty() && borrowed_.front().launch.done()) {
    // Its destructor may run Python, and so come back here.
    const BorrowedMemory finished = std::move(borrowed_.front());
    borrowed_.pop_front();
  }
}

void bind_runtime(nb::module_& module) {
  using Descriptors = const std::vector<Descriptor>&;
  const nb::call_guard<WithoutGil> releases_gil;
  module.def("devices", [] {
    nb::list found;
    for (const DeviceInfo& device : without_gil(devices)) found.append(device_fields(device));
    return found;
  });
  module.def("find_device", [](const std::string& choice) {
    return device_fields(without_gil([&] { return find_device(choice); }));
  });
  nb::class_<RuntimeObject>(module, "Runtime")
      .def(nb::init<const nb::dict&, std::uintptr_t>())
      .def_prop_ro("_is_cpu", &RuntimeObject::is_cpu)
      .def("_device", [](RuntimeObject& self) { return device_fields(self.runtime().device()); })
      .def(
          "_queue",
          [](RuntimeObject& self) { return reinterpret_cast<std::uintptr_t>(self.runtime().native_queue()); })
      .def("_counters", counter_fields)
      .def("_take_notice", take_notice)
      .def(
          "_compile", [](RuntimeObject& self, const Descriptor& op) { return self.runtime().compile(op); },
          releases_gil)
      .def(
          "_compile_all",
          [](RuntimeObject& self, Descriptors ops, int priority) {
            return self.runtime().compile_all(ops, static_cast<Priority>(priority));
          },
          releases_gil)
      .def(
          "_prewarm", [](RuntimeObject& self, Descriptors ops) { self.runtime().prewarm(ops); }, releases_gil)
      .def(
          "_is_cached",
          [](RuntimeObject& self, const Descriptor& op) { return self.runtime().is_cached(op); },
          releases_gil)
      .def("_add_bundle",
           [](RuntimeObject& self, const nb::bytes& bundle) {
             const std::string_view bytes(bundle.c_str(), bundle.size());
             without_gil([&] { self.runtime().add_bundle(bytes.data(), bytes.size()); });
           })
      .def("_empty", allocate_tensor)
      .def("_wrap_array", wrap_array)
      .def("_wrap_buffer", wrap_buffer)
      .def("_wrap_event",
           [](RuntimeObject& self, std::uintptr_t address) {
             return self.runtime().wrap(handle_at<cl_event>(address));
           })
      .def(
          "_check", [](RuntimeObject& self) { self.runtime().check(); }, releases_gil)
      .def("_finish", finish_queue);
}

}  // namespace kiln::python
