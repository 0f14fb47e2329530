#include "tools/common/model_file.h"

#include <algorithm>

#include "generator/base/fail.h"
#include "runtime/model/onnx/file/reader.h"
#include "tools/common/npy.h"

namespace kiln::tools {

ModelFile::ModelFile(std::string path, const ModelOptions& options)
    : path_(std::move(path)),
      graph_(with_context(path_,
                          [&] {
                            return importer::with_seed_input(
                                importer::inline_functions(importer::read_model(path_)));
                          })),
      maker_(with_context(path_, [&] { return model::FormMaker(graph_, options); })) {}

model::Form ModelFile::form() const {
  return with_context(path_, [&] {
    std::variant<model::Form, std::string> general = maker_.general_form();
    if (const auto* reason = std::get_if<std::string>(&general)) {
      refuse("its kernels depend on its inputs: {}. To get those of real runs, record them with KILN_RECORD",
             *reason);
    }
    return std::get<model::Form>(std::move(general));
  });
}

std::optional<model::Form> ModelFile::general_form() const {
  auto general = with_context(path_, [&] { return maker_.general_form(); });
  auto* form = std::get_if<model::Form>(&general);
  return form != nullptr ? std::optional(std::move(*form)) : std::nullopt;
}

model::Form ModelFile::form_for(const std::map<std::string, Array>& inputs) const {
  std::vector<model::RunInput> given;
  for (const ModelTensor& input : maker_.inputs()) {
    const Array& array = inputs.at(input.name);
    given.push_back({array.type(), [&array] { return Bytes{array.bytes()}; }});
  }
  if (graph_.takes_seed) given.push_back({importer::seed_type()});
  return with_context(path_, [&] { return maker_.form_for(given); });
}

std::map<std::string, Array> ModelFile::read_inputs(const std::vector<std::string>& files) const {
  const std::vector<ModelTensor> inputs = maker_.inputs();
  if (files.size() != inputs.size()) {
    std::vector<std::string_view> names(inputs.size());
    std::ranges::transform(inputs, names.begin(), &ModelTensor::name);
    refuse("{}: this model needs {} --input {} [{}], not {}", path_, names.size(),
           names.size() == 1 ? "file" : "files", fmt::join(names, ", "), files.size());
  }
  std::map<std::string, Array> arrays;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const DType dtype = inputs[i].type.dtype;
    const auto as_given = [&](const TensorType& held) {
      return TensorType{held.dtype == npy_dtype(dtype) ? dtype : held.dtype, held.dims};
    };
    NpyArray array =
        read_npy(files[i], [&](const TensorType& held) { maker_.check_input(i, as_given(held)); });
    const Bytes bytes = Bytes::of(std::move(array.bytes));
    arrays.emplace(inputs[i].name,
                   Array(as_given(array.type), bytes.view.data(), bytes.view.size(), bytes.owner));
  }
  return arrays;
}

}  // namespace kiln::tools
