#include "runtime/opencl/library.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "generator/base/fail.h"
#include "runtime/core/environment.h"
#include "runtime/opencl/functions.h"
#include "runtime/process/exit_hook.h"

namespace kiln::opencl {
namespace {

template <typename Visit>
void for_each_function(Visit visit) {
#define KILN_VISIT(name) visit("cl" #name, &Functions::name);
  KILN_EACH_CL_FUNCTION(KILN_VISIT)
#undef KILN_VISIT
}

template <typename Function>
void assign_address(Function*& function, void* address) {
  function = reinterpret_cast<Function*>(address);
}

Functions functions_in(void* handle) {
  // The wrappers of Pixel phones and of cars must be switched on, and then hand out their functions by name.
  void (*enable)() = nullptr;
  void* (*hand_out)(const char*) = nullptr;
  assign_address(enable, dlsym(handle, "enableOpenCL"));
  assign_address(hand_out, dlsym(handle, "loadOpenCLPointer"));
  if (enable != nullptr) enable();
  Functions found;
  for_each_function([&](const char* name, auto member) {
    void* address = hand_out != nullptr ? hand_out(name) : nullptr;
    assign_address(found.*member, address != nullptr ? address : dlsym(handle, name));
  });
  return found;
}

struct Library {
  void* handle = nullptr;
  std::string name = {};
  Functions functions = {};
  /// Why it cannot be called. Empty if it can.
  std::string fault = {};
};

Library examine(void* handle, const std::string& name) {
  Library library{handle, name, functions_in(handle)};
  for_each_function([&](const char* function, auto member) {
    if (library.fault.empty() && library.functions.*member == nullptr)
      library.fault = fmt::format("{}: it lacks {}, and Kiln needs OpenCL 1.2", name, function);
  });
  return library;
}

/// It is never closed, as few drivers survive that.
Library open_library(const std::string& name) {
  if (void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL)) return examine(handle, name);
  const std::string reason = dlerror();
  return {.fault = reason.find(name) == std::string::npos ? name + ": " + reason : reason};
}

bool has_device(const Library& library) {
  driver_process().check();
  const detail::CompileScope starting;
  cl_uint count = 0;
  if (library.functions.GetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) return false;
  std::vector<cl_platform_id> platforms(count);
  if (library.functions.GetPlatformIDs(count, platforms.data(), nullptr) != CL_SUCCESS) return false;
  return std::ranges::any_of(platforms, [&](cl_platform_id platform) {
    cl_uint devices = 0;
    return library.functions.GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &devices) == CL_SUCCESS &&
           devices > 0;
  });
}

/// Loaders that a plug-in has brought along, such as PyOpenCL's `libOpenCL-1ef0e16e.so.1.0.0`.
std::vector<std::string> privately_loaded() {
  std::vector<std::string> paths;
  const auto note = [](dl_phdr_info* object, std::size_t /*size*/, void* list) {
    const std::string_view path = object->dlpi_name != nullptr ? object->dlpi_name : "";
    if (path.substr(path.rfind('/') + 1).starts_with("libOpenCL"))
      static_cast<std::vector<std::string>*>(list)->emplace_back(path);
    return 0;
  };
  dl_iterate_phdr(note, &paths);
  return paths;
}

std::vector<std::string> library_names() {
  std::vector<std::string> names = privately_loaded();
  // Adreno and most phones have only libOpenCL.so. Then come Google's wrappers, Mali's and PowerVR's drivers.
  // An Android app sees one only if its manifest names it in `uses-native-library`.
  names.insert(names.end(), {"libOpenCL.so.1", "libOpenCL.so", "libOpenCL-pixel.so", "libOpenCL-car.so",
                             "libGLES_mali.so", "libmali.so", "libPVROCL.so"});
  // Android's vendor folders are not on every program's search path.
  for (const char* root : {"/vendor", "/system/vendor", "/system"}) {
    for (const char* file : {"libOpenCL.so", "egl/libGLES_mali.so", "libPVROCL.so"}) {
      std::string path = fmt::format("{}/{}/{}", root, sizeof(void*) == 8 ? "lib64" : "lib", file);
      if (access(path.c_str(), F_OK) == 0) names.push_back(std::move(path));
    }
  }
  return names;
}

/// The first library with a device. Failing that, the first that can be called: any loader can pass on
/// calls for an adopted queue, because a driver's objects carry their own table of functions.
std::optional<Library> search(const Library& process, std::string& passed_over) {
  std::optional<Library> chosen;
  std::set<void*> seen;
  const auto is_final = [&](const Library& library) {
    if (library.handle != nullptr && !seen.insert(library.handle).second) return false;
    const bool is_usable = library.fault.empty();
    const bool is_best = is_usable && has_device(library);
    if (is_best || (is_usable && !chosen)) chosen = library;
    if (!is_best) passed_over += "\n  " + (is_usable ? library.name + ": it has no device" : library.fault);
    return is_best;
  };
  if (process.functions.GetPlatformIDs != nullptr && is_final(process)) return chosen;
  for (const std::string& name : library_names()) {
    if (is_final(open_library(name))) break;
  }
  return chosen;
}

/// These choose the libraries that an ICD loader opens, and some loaders obey them in a privileged program.
/// So they are removed, as the dynamic linker removes its own.
void unset_loader_variables() {
  for (const char* name :
       {"OCL_ICD_FILENAMES", "OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH", "OPENCL_LAYERS", "OPENCL_LAYER_PATH"})
    unsetenv(name);
}

std::optional<Library> library_from_setting() {
  const std::string name = detail::environment("KILN_OPENCL_LIBRARY");
  if (name.empty()) return std::nullopt;
  Library library = open_library(name);
  if (!library.fault.empty())
    fail(ErrorCode::device_not_found, "cannot use KILN_OPENCL_LIBRARY: {}", library.fault);
  return library;
}

/// A preloaded layer defines a few functions, and looks for the real ones among the global symbols.
void apply_layer(const Functions& layer, Library& library) {
  bool has_any = false;
  for_each_function([&](const char* /*name*/, auto member) {
    if (layer.*member == nullptr) return;
    library.functions.*member = layer.*member;
    has_any = true;
  });
  if (has_any) dlopen(library.name.c_str(), RTLD_LAZY | RTLD_GLOBAL);
}

struct SearchState {
  std::atomic<bool> has_library = false;
  std::mutex mutex;
  std::string passed_over;
};

/// Never destroyed, as a static object of the application may use Kiln to the end.
SearchState& search_state() {
  static auto* state = new SearchState;
  return *state;
}

}  // namespace

bool load_library() {
  SearchState& state = search_state();
  if (state.has_library) return true;
  const std::lock_guard lock(state.mutex);
  if (state.has_library) return true;
  state.passed_over.clear();
  if (detail::is_privileged()) unset_loader_variables();
  const Library process = examine(RTLD_DEFAULT, "the program's own OpenCL");
  std::optional<Library> library = library_from_setting();
  if (library && !has_device(*library))
    state.passed_over = fmt::format("\n  {} (KILN_OPENCL_LIBRARY): it has no device", library->name);
  if (!library) library = search(process, state.passed_over);
  if (!library) return false;
  if (process.functions.GetPlatformIDs == nullptr) apply_layer(process.functions, *library);
  functions = library->functions;
  return state.has_library = true;
}

std::string libraries_passed_over() {
  SearchState& state = search_state();
  const std::lock_guard lock(state.mutex);
  return state.passed_over;
}

}  // namespace kiln::opencl
