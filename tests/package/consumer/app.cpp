// Prints the library's version, the device, a model's result and an op's, and what an exception from the
// library holds.
#include <iostream>
#include <vector>

#include <kiln/kiln.h>

int main() try {
  kiln::Runtime runtime;
  std::cout << kiln::version() << '\n' << runtime.device().id << '\n';
  const std::vector<float> x{1, 2, 3};
  const auto outputs = kiln::Model(runtime, "m.onnx").run({{"x", kiln::Array({kiln::DType::f32, {3}}, x)}});
  std::cout << outputs.at("y").values<float>()[2] << '\n';
  const kiln::Tensor table = runtime.upload<float>({kiln::DType::f32, {3, 2}}, {1, 2, 3, 4, 5, 6});
  for (const int row : {2, 7}) {
    const kiln::Tensor ids = runtime.upload<int>({kiln::DType::i32, {1}}, {row});
    for (const float value : runtime.download<float>(runtime.gather(table, ids))) std::cout << value << '\n';
  }
  return 1;
} catch (const kiln::IndexError& error) {
  std::cout << "no row " << error.index() << '\n';
}
