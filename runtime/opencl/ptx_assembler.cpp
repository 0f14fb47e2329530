#include "runtime/opencl/ptx_assembler.h"

#include <dlfcn.h>

namespace kiln::opencl {
namespace {

/// Calls a function of NVIDIA's PTX Compiler API, and says whether it succeeded. The driver has that API in a
/// library which, unlike CUDA's linker, needs no context on the GPU.
template <typename... Arguments>
bool ptx_compiler(const char* function, Arguments... arguments) {
  static void* const library = dlopen("libnvidia-ptxjitcompiler.so.1", RTLD_NOW | RTLD_LOCAL);
  void* const address = library != nullptr ? dlsym(library, function) : nullptr;
  return address != nullptr && reinterpret_cast<int (*)(Arguments...)>(address)(arguments...) == 0;
}

/// Such as `sm_90`.
std::string_view architecture_of(std::string_view binary) {
  constexpr std::string_view directive = "\n.target ";
  const std::size_t at = binary.starts_with("//") ? binary.find(directive) : std::string_view::npos;
  if (at == std::string_view::npos) return "";
  binary.remove_prefix(at + directive.size());
  return binary.substr(0, binary.find_first_of(", \n"));
}

}  // namespace

std::string machine_code_of(std::string_view binary) {
  const std::string_view architecture = architecture_of(binary);
  void* compiler = nullptr;
  if (architecture.empty() || !ptx_compiler("nvPTXCompilerCreate", &compiler, binary.size(), binary.data()))
    return "";
  const std::string option = "--gpu-name=" + std::string(architecture);
  const char* const options = option.c_str();
  std::size_t size = 0;
  const bool is_compiled = ptx_compiler("nvPTXCompilerCompile", compiler, 1, &options) &&
                           ptx_compiler("nvPTXCompilerGetCompiledProgramSize", compiler, &size);
  std::string code(size, '\0');
  if (!is_compiled || !ptx_compiler("nvPTXCompilerGetCompiledProgram", compiler, code.data())) code.clear();
  ptx_compiler("nvPTXCompilerDestroy", &compiler);
  return code;
}

}  // namespace kiln::opencl
