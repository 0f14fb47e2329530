// Looks up 128 tokens in a table of GPT-2's size, and prints how long the first result took.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <vector>

#include <kiln/kiln.h>

int main() try {
  constexpr std::int64_t vocabulary = 50257;
  constexpr std::int64_t width = 768;
  constexpr std::int64_t tokens = 128;
  std::mt19937 random;
  std::vector<float> weights(vocabulary * width);
  std::ranges::generate(weights, [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
  std::vector<std::int32_t> token_ids(tokens);
  std::ranges::generate(token_ids, [&] { return random() % vocabulary; });

  kiln::Runtime runtime;
  const kiln::Tensor table = runtime.upload({kiln::DType::f32, {vocabulary, width}}, weights);
  const kiln::Tensor ids = runtime.upload({kiln::DType::i32, {tokens}}, token_ids);

  const auto start = std::chrono::steady_clock::now();
  const std::vector<float> rows = runtime.download<float>(runtime.gather(table, ids, {.axis = 0}));
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;

  for (std::int64_t token = 0; token < tokens; ++token) {
    if (!std::equal(&rows[token * width], &rows[token * width] + width, &weights[token_ids[token] * width])) {
      std::fputs("a row is wrong\n", stderr);
      return 1;
    }
  }
  std::printf("%8.1f ms to the first result, %s, on %s\n", elapsed.count(),
              runtime.counters().compiled > 0 ? "compiled from source" : "loaded from the cache",
              runtime.device().name.c_str());
  return 0;
} catch (const kiln::Error& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
