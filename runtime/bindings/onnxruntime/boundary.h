// What every call from ONNX Runtime goes through.
#pragma once

#include <onnxruntime_cxx_api.h>

#include "generator/base/fail.h"

namespace kiln::provider {

inline constexpr const char* provider_name = "KilnExecutionProvider";
/// The oldest release that it runs on, whichever headers it was built with.
inline constexpr std::uint32_t api_version = 24;

inline const OrtEpApi& ep_api() noexcept {
  return *Ort::GetApi().GetEpApi();
}

inline OrtErrorCode status_code(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
    case ErrorCode::index_out_of_range: return ORT_INVALID_ARGUMENT;
    case ErrorCode::unsupported: return ORT_NOT_IMPLEMENTED;
    default: return ORT_EP_FAIL;
  }
}

/// Runs the action, and turns whatever it throws into a status.
template <typename Action>
OrtStatus* guarded(Action action) noexcept {
  try {
    action();
    return nullptr;
  } catch (const Error& error) {
    return Ort::GetApi().CreateStatus(status_code(error.code()), error.what());
  } catch (const Ort::Exception& error) {
    return Ort::GetApi().CreateStatus(error.GetOrtErrorCode(), error.what());
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_EP_FAIL, error.what());
  }
}

inline void log(const OrtLogger* logger, OrtLoggingLevel level, std::string_view message) {
  const Ort::Status ignored(
      Ort::GetApi().Logger_LogMessage(logger, level, std::string(message).c_str(), "kiln", 0, provider_name));
}

inline bool is_host(const OrtMemoryDevice* memory) {
  return ep_api().MemoryDevice_GetDeviceType(memory) == OrtMemoryInfoDeviceType_CPU;
}

inline std::string_view bytes_in(const Ort::ConstValue& tensor) {
  return {static_cast<const char*>(tensor.GetTensorRawData()), tensor.GetTensorSizeInBytes()};
}

}  // namespace kiln::provider
