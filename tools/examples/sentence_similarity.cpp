// Ranks sentences by meaning with all-MiniLM-L6-v2, and prints how long the first result took.
// Its arguments are that model's model.onnx and vocab.txt.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <sstream>

#include <kiln/kiln.h>

namespace {

using Vocabulary = std::map<std::string, std::int64_t>;

Vocabulary read_vocabulary(const char* path) {
  Vocabulary vocabulary;
  std::ifstream file(path);
  if (!file) throw std::runtime_error(std::string("cannot open ") + path);
  for (std::string token; std::getline(file, token);) vocabulary.emplace(token, vocabulary.size());
  return vocabulary;
}

/// The sentences below have only words of the vocabulary, so they need no tokenizer.
std::vector<std::int64_t> token_ids(const Vocabulary& vocabulary, const std::string& sentence) {
  std::vector<std::int64_t> ids;
  std::istringstream words("[CLS] " + sentence + " [SEP]");
  for (std::string word; words >> word;) ids.push_back(vocabulary.at(word));
  return ids;
}

/// The sum of the tokens' vectors.
std::vector<float> embedding(const kiln::Model& model, const std::vector<std::int64_t>& ids) {
  const kiln::TensorType type{kiln::DType::i64, {1, std::ssize(ids)}};
  const auto outputs =
      model.run({{"input_ids", kiln::Array(type, ids)},
                 {"attention_mask", kiln::Array(type, std::vector<std::int64_t>(ids.size(), 1))},
                 {"token_type_ids", kiln::Array(type, std::vector<std::int64_t>(ids.size(), 0))}});
  const std::span<const float> tokens = outputs.at("last_hidden_state").values<float>();
  std::vector<float> sum(tokens.size() / ids.size());
  for (std::size_t i = 0; i < tokens.size(); ++i) sum[i % sum.size()] += tokens[i];
  return sum;
}

double dot(const std::vector<float>& a, const std::vector<float>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) throw std::runtime_error("usage: sentence-similarity model.onnx vocab.txt");
  const Vocabulary vocabulary = read_vocabulary(arguments[2]);
  const char* const question = "how hot does the oven get";
  const kiln::Runtime runtime;

  const auto start = std::chrono::steady_clock::now();
  const kiln::Model model(runtime, arguments[1]);
  const std::vector<float> asked = embedding(model, token_ids(vocabulary, question));
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  const kiln::Counters counters = runtime.counters();
  std::printf("%.0f ms to the first result, %s, on %s\n", elapsed.count(),
              counters.compiled > 0     ? "compiled from source"
              : counters.cache_hits > 0 ? "loaded from the cache"
                                        : "with nothing to compile",
              runtime.device().name.c_str());

  for (const char* sentence :
       {"it can reach a temperature of a thousand degrees", "the train leaves at noon"}) {
    const std::vector<float> other = embedding(model, token_ids(vocabulary, sentence));
    std::printf("  %5.2f between \"%s\" and \"%s\"\n",
                dot(asked, other) / std::sqrt(dot(asked, asked) * dot(other, other)), question, sentence);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
