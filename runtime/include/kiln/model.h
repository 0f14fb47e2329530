// Whole ONNX models.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/profile.h>
#include <kiln/runtime.h>

namespace kiln {

namespace detail {
struct KvCache;
}

/// With f16, products also get `half_arithmetic`. Masks, squares, exponentials, sums and deviations often
/// pass the range of f16, so they stay in f32 until an op bounds them or a product reads them. A model whose
/// layers or weights have values past 65,504 needs f32.
enum class Precision {
  f32,  ///< The model's own types.
  f16,  ///< Weights and intermediates of f32 are stored in f16. Sums, inputs and outputs stay as they are.
};

struct ModelOptions {
  /// Numbers to bake in for named dims, which gives faster kernels and a shorter cold start. The others take
  /// any size with no new compile. A size that has run often, at first four times, is also baked in the
  /// background, and the last 16 such plans are kept. That can change the last bits of a result; with every
  /// dim fixed, each run gives the same bits.
  Sizes dims = {};
  Precision precision = Precision::f32;
  /// Where its external data lies. By default beside the file; bytes have no default.
  std::filesystem::path data_folder = {};
  /// Its KV cache is then no input and no output: it stays on the device, in a State. The cache is every
  /// input that an output extends, as `present` extends `past`. Loading compiles a plan for any number of
  /// tokens, and a faster one for a single token.
  bool stateful = false;
  /// With one, its random ops give the same numbers at every load, and new ones in each run. A node with a
  /// `seed` of its own needs none.
  std::optional<std::uint64_t> seed = {};
};

/// One of a model's inputs or outputs.
struct ModelTensor {
  std::string name;
  /// An extent that is open has a name or a formula.
  TensorType type;
  /// False if the model declares no rank, and `type` has only the dtype.
  bool has_dims = true;
};

/// Dense elements in host memory, in NumPy's order. Copies share them.
class KILN_API Array {
 public:
  /// It borrows the memory, unless `owner` keeps that alive. `bytes` must be the type's exact size.
  Array(TensorType type, const void* data, std::size_t bytes, std::shared_ptr<const void> owner = {});
  /// The first borrows the values, and the second takes them. `Element` is as for Runtime::upload.
  template <typename Element>
  Array(const TensorType& type, const std::vector<Element>& values)
      : Array(type, values.data(), values.size() * sizeof(Element)) {
    Runtime::check_element<Element>(type.dtype);
  }
  template <typename Element>
  Array(const TensorType& type, std::vector<Element>&& values) : Array(type, values) {
    owner_ = std::make_shared<const std::vector<Element>>(std::move(values));
  }

  const TensorType& type() const noexcept { return type_; }
  const void* data() const noexcept { return data_; }
  std::string_view bytes() const { return {static_cast<const char*>(data_), type_.span_bytes()}; }
  /// Valid while this or a copy lives.
  template <typename Element>
  std::span<const Element> values() const {
    Runtime::check_element<Element>(type_.dtype);
    return {static_cast<const Element*>(data_), type_.span_bytes() / sizeof(Element)};
  }

 private:
  TensorType type_;
  const void* data_;
  std::shared_ptr<const void> owner_;
};

/// A model with its weights on a runtime's device. Every method is thread-safe. Copies share everything.
class KILN_API Model {
 public:
  /// Reads an ONNX file, uploads its weights, and compiles it or loads it from the cache. It does not need
  /// the file afterwards. An Error with the code `unsupported` lists every op that Kiln cannot run.
  Model(const Runtime& runtime, const std::filesystem::path& path, const ModelOptions& options = {});
  /// The same for a file's content, which it does not keep.
  static Model from_bytes(const Runtime& runtime, const void* bytes, std::size_t size,
                          const ModelOptions& options = {});

  /// In the model's order. The inputs leave out those that have an initializer.
  const std::vector<ModelTensor>& inputs() const noexcept;
  const std::vector<ModelTensor>& outputs() const noexcept;
  /// The graphs that it runs, as for Runtime::prewarm. None if they depend on the inputs.
  const std::vector<Descriptor>& descriptors() const noexcept;

  /// Takes every input by its name, allocates the outputs and returns without waiting. An input that is
  /// missing, unknown or misshapen is an error that names it.
  ///
  /// It does wait to read a size that depends on data, and an input that fixes a shape, an attribute or the
  /// branch of an `If`. Each value of such an input is compiled at the run that needs it, as is a dim whose
  /// number a node needs. The last 32 of those forms are kept, and they share the weights.
  std::map<std::string, Tensor> run(const std::map<std::string, Tensor>& inputs) const;
  /// The same from and to host memory. It blocks, and throws IndexError for a bad index. On a device that has
  /// the host's memory, arrays of 256 KiB or more are not copied. An output is then the device's own buffer,
  /// mapped until the last copy of the array goes. An input must be aligned to 16 bytes, and share no page
  /// with another input in use; on phones it is still copied once.
  std::map<std::string, Array> run(const std::map<std::string, Array>& inputs) const;

  /// Times each launch of a run, and names the model's nodes that it holds. Of the options, it reads `runs`.
  Profile profile(const std::map<std::string, Tensor>& inputs, const ProfileOptions& options = {}) const;

 private:
  friend detail::Access;
  friend class State;
  explicit Model(std::shared_ptr<detail::ModelState> state) noexcept : state_(std::move(state)) {}

  std::shared_ptr<detail::ModelState> state_;
};

/// One conversation with a stateful model: its KV cache, which grows in place on the device. States share
/// their model's weights and run side by side, and the runs of one take turns. Copies share everything. The
/// rows of a batch have one length, so with `GroupQueryAttention` a mask that holds padding is refused, as a
/// bad index.
class KILN_API State {
 public:
  /// Allocates room for `capacity` tokens. Any other named dim of the cache, such as the batch, is 1 unless
  /// `dims` has it.
  State(const Model& model, std::int64_t capacity, const Sizes& dims = {});

  std::int64_t capacity() const noexcept;
  /// The tokens that it holds.
  std::int64_t length() const;
  /// Forgets all but the first so many.
  void rewind(std::int64_t length = 0);

  /// As the model's, and each appends its tokens. A run that throws, as one past the capacity does, appends
  /// none. A run on tensors does not wait, so its bad token shows when an output is read, and in every later
  /// run until `rewind` takes it back.
  std::map<std::string, Tensor> run(const std::map<std::string, Tensor>& inputs);
  std::map<std::string, Array> run(const std::map<std::string, Array>& inputs);
  /// It appends nothing.
  Profile profile(const std::map<std::string, Tensor>& inputs, const ProfileOptions& options = {}) const;

 private:
  std::shared_ptr<detail::KvCache> cache_;
};

}  // namespace kiln
