#include <kiln/model.h>

#include "generator/base/fail.h"
#include "generator/layout/tensor_type.h"
#include "runtime/model/onnx/file/reader.h"
#include "runtime/model/runs.h"

namespace kiln {

using detail::ModelState;

Array::Array(TensorType type, const void* data, std::size_t bytes, std::shared_ptr<const void> owner)
    : type_(checked_type(std::move(type))), data_(data), owner_(std::move(owner)) {
  type_.quantization.reset();
  if (!type_.strides.empty()) refuse("an array must be dense, and {} is not", to_string(type_));
  if (bytes != type_.span_bytes())
    refuse("{} needs {} bytes, not {}", to_string(type_), type_.span_bytes(), bytes);
  if (data == nullptr && bytes > 0) refuse("the array's pointer is null");
}

Model::Model(const Runtime& runtime, const std::filesystem::path& path, const ModelOptions& options)
    : state_(with_context(path.c_str(), [&] {
        return detail::make_shared_until_fork<ModelState>(
            runtime, importer::inline_functions(importer::read_model(path, options.data_folder)), options,
            path.string());
      })) {}

Model Model::from_bytes(const Runtime& runtime, const void* bytes, std::size_t size,
                        const ModelOptions& options) {
  if (bytes == nullptr && size > 0) refuse("the model's pointer is null");
  return with_context("the model", [&] {
    importer::OnnxModel model =
        importer::parse_model({static_cast<const char*>(bytes), size}, options.data_folder);
    return Model(detail::make_shared_until_fork<ModelState>(
        runtime, importer::inline_functions(std::move(model)), options, ""));
  });
}

const std::vector<ModelTensor>& Model::inputs() const noexcept {
  return state_->inputs;
}

const std::vector<ModelTensor>& Model::outputs() const noexcept {
  return state_->outputs;
}

const std::vector<Descriptor>& Model::descriptors() const noexcept {
  return state_->descriptors;
}

std::map<std::string, Tensor> Model::run(const std::map<std::string, Tensor>& inputs) const {
  return model::run(*state_, nullptr, inputs);
}

std::map<std::string, Array> Model::run(const std::map<std::string, Array>& inputs) const {
  return model::run(*state_, nullptr, inputs);
}

Profile Model::profile(const std::map<std::string, Tensor>& inputs, const ProfileOptions& options) const {
  return model::profile(*state_, nullptr, inputs, options.runs);
}

State::State(const Model& model, std::int64_t capacity, const Sizes& dims)
    : cache_(detail::make_shared_until_fork<detail::KvCache>(model.state_, capacity, dims)) {}

std::int64_t State::capacity() const noexcept {
  return cache_->capacity;
}

std::int64_t State::length() const {
  const std::lock_guard lock(cache_->mutex);
  return cache_->length;
}

void State::rewind(std::int64_t length) {
  const std::lock_guard lock(cache_->mutex);
  if (length < 0 || length > cache_->length)
    refuse("the state holds {}, so it cannot rewind to {}", cache_->length, length);
  cache_->length = length;
}

std::map<std::string, Tensor> State::run(const std::map<std::string, Tensor>& inputs) {
  return model::run(*cache_->model, cache_.get(), inputs);
}

std::map<std::string, Array> State::run(const std::map<std::string, Array>& inputs) {
  try {
    return model::run(*cache_->model, cache_.get(), inputs);
  } catch (const IndexError& error) {
    throw IndexError(
        fmt::format(
            "{}: a token or a position is past its table, or the mask has padding, which a state cannot hold",
            error.what()),
        error.index(), error.bound());
  }
}

Profile State::profile(const std::map<std::string, Tensor>& inputs, const ProfileOptions& options) const {
  return model::profile(*cache_->model, cache_.get(), inputs, options.runs);
}

}  // namespace kiln
