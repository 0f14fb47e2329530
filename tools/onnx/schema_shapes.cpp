#include "tools/onnx/schema_shapes.h"

#include <dlfcn.h>

#include <filesystem>

#include <kiln/version.h>
#include "generator/base/fail.h"
#include "runtime/model/onnx/file/reader.h"
#include "tools/onnx/proto/module.h"

namespace kiln::importer {
namespace {

const ProtoModule* load_module() {
  if (!KILN_HAS_SCHEMAS) refuse("this build lacks ONNX's shape inference; configure it with -Donnx=enabled");
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  std::filesystem::path file = folder / "onnx/kiln-onnx.so";  // In a build folder.
  if (!std::filesystem::exists(file)) file = folder / KILN_MODULES_FROM_PROGRAMS / "kiln-onnx.so";
  void* library = dlopen(file.c_str(), RTLD_LAZY);
  const void* symbol = library != nullptr ? dlsym(library, "kiln_onnx_module") : nullptr;
  if (symbol == nullptr) fail(ErrorCode::io, "cannot load ONNX's shape inference: {}", dlerror());
  const auto* loaded = static_cast<const ProtoModule*>(symbol);
  if (loaded->version != std::string_view(KILN_VERSION))
    fail(ErrorCode::io, "{} belongs to Kiln {}, not {}", file.string(), loaded->version, KILN_VERSION);
  return loaded;
}

const ProtoModule& proto_module() {
  static const ProtoModule* const loaded = load_module();
  return *loaded;
}

}  // namespace

std::vector<Declaration> infer_by_schema(const Node& node, const std::vector<Operand>& operands) {
  return parse_value_info(proto_module().infer(node, operands));
}

}  // namespace kiln::importer
