#include "tests/device/harness.h"

#include <cstdlib>
#include <cstring>

#include "generator/layout/tensor_type.h"

namespace kiln::test {
namespace {

using reference::Bytes;

constexpr std::byte poison{0xA5};

// Left to itself, `auto` would test the CPU back end wherever there is no GPU.
[[maybe_unused]] const int default_device = setenv("KILN_DEVICE", "opencl", 0);

/// A tensor with a host copy of its whole buffer. The layout is worked out here, not by the runtime.
class Placed {
 public:
  Placed(const TensorType& type, std::size_t first_element, std::size_t guard_after)
      : size_(size_of(type.dtype)),
        image_(first_element * size_ + type.span_bytes() + guard_after, poison),
        whole_(shared_runtime().empty({DType::u8, {std::ssize(image_)}})),
        tensor_(whole_.buffer(), type, first_element * size_),
        places_{tensor_.offset()} {
    const std::vector<std::int64_t> strides = strides_of(type);
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      std::vector<std::size_t> finer;
      for (const std::size_t place : places_) {
        for (std::int64_t i = 0; i < type.dims[axis]; ++i) finer.push_back(place + i * strides[axis] * size_);
      }
      places_ = finer;
    }
  }

  const Tensor& tensor() const { return tensor_; }
  void upload() { shared_runtime().write(whole_, image_.data(), image_.size()); }
  void download() { shared_runtime().read(whole_, image_.data(), image_.size()); }

  void put(const Bytes& dense) {
    for (std::size_t i = 0; i < places_.size(); ++i)
      std::memcpy(&image_[places_[i]], &dense[i * size_], size_);
  }

  Bytes elements() const {
    Bytes dense(places_.size() * size_);
    for (std::size_t i = 0; i < places_.size(); ++i)
      std::memcpy(&dense[i * size_], &image_[places_[i]], size_);
    return dense;
  }

  bool is_poisoned_elsewhere() {
    put(Bytes(places_.size() * size_, poison));
    return image_ == Bytes(image_.size(), poison);
  }

 private:
  std::size_t size_;
  Bytes image_;
  Tensor whole_;
  Tensor tensor_;
  std::vector<std::size_t> places_;
};

}  // namespace

Runtime& shared_runtime() {
  // Never destroyed: at exit, a driver may already be gone.
  static auto* const runtime = new Runtime({.use_disk_cache = false, .always_specialize = true});
  return *runtime;
}

testing::AssertionResult matches_reference(const Plan& plan, Dice& dice, bool misaligned) {
  return matches_reference(plan, dice.inputs(plan.descriptor()), plan.descriptor().json(), dice, misaligned);
}

testing::AssertionResult matches_reference(const Plan& plan, std::vector<Bytes> arrays,
                                           const std::string& json, Dice& dice, bool misaligned) {
  constexpr std::size_t guard = 64;
  const bool has_names = !plan.descriptor().names().empty();
  const Descriptor descriptor = has_names ? Descriptor::parse(json) : plan.descriptor();
  const auto skew = [&]() -> std::size_t { return misaligned ? dice.between(0, 17) : 0; };
  std::vector<Tensor> inputs;
  for (Bytes& array : arrays) {
    // An input ends with its buffer, so that a simulator sees any read past it.
    Placed input(descriptor.inputs()[inputs.size()], skew(), 0);
    input.put(array);
    input.upload();
    array = input.elements();  // Strides may repeat elements.
    inputs.push_back(input.tensor());
  }
  std::vector<Placed> placed;
  std::vector<Tensor> outputs;
  for (const TensorType& type : descriptor.outputs()) {
    placed.emplace_back(type, guard + skew(), guard).upload();
    outputs.push_back(placed.back().tensor());
  }

  try {
    plan.run(inputs, outputs).wait();
  } catch (const IndexError&) {
    // Indices that were drawn for one size may miss at another. The result is defined all the same.
    if (!has_names) throw;
    EXPECT_THROW(shared_runtime().check(), IndexError);
    for (const Tensor& output : outputs) shared_runtime().mark_written(output);
  }

  const std::vector<reference::Array> expected = reference::evaluate(descriptor, std::move(arrays), json);
  for (std::size_t i = 0; i < placed.size(); ++i) {
    placed[i].download();
    if (const auto fault = reference::first_difference(placed[i].elements(), expected[i])) {
      return testing::AssertionFailure() << "output " << i << ": " << *fault;
    }
    if (!placed[i].is_poisoned_elsewhere())
      return testing::AssertionFailure() << "bytes outside output " << i << " changed";
  }
  return testing::AssertionSuccess();
}

}  // namespace kiln::test
