#!/usr/bin/env python3
"""Streams a language model's answer, token by token.

FOLDER holds model.onnx and tokenizer.json of a chat model such as SmolLM2-135M-Instruct, as ONNX Runtime's
model builder or Optimum writes them. It needs the packages kiln and tokenizers, from version 1.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import kiln
import numpy as np
from tokenizers import Tokenizer


def generate(state: kiln.State, prompt: list[int], temperature: float, seed: int | None) -> Iterator[int]:
    """Samples each token from the 40 likeliest, until the state is full."""
    random = np.random.default_rng(seed)
    tokens = prompt
    while True:
        end = state.length + len(tokens)
        inputs = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, end), np.int64)}
        if "position_ids" in state.model.inputs:
            inputs["position_ids"] = np.arange(state.length, end)[None]
        logits = state.run(inputs)["logits"][0, -1]
        scores, candidates = kiln.top_k(logits, min(40, len(logits)))
        # The largest score after Gumbel noise is drawn as the softmax says.
        tokens = [int(candidates[np.argmax(scores + temperature * random.gumbel(size=len(scores)))])]
        yield tokens[0]
        if state.length == state.capacity:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("question")
    parser.add_argument("--tokens", type=int, default=512, help="the most that the answer may have")
    parser.add_argument("--temperature", type=float, default=0.3, help="0 always takes the likeliest token")
    parser.add_argument("--seed", type=int)
    arguments = parser.parse_args()

    tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json")).compile()
    model = kiln.Model(arguments.folder / "model.onnx", stateful=True)
    prompt = tokenizer.encode(
        f"<|im_start|>user\n{arguments.question}<|im_end|>\n<|im_start|>assistant\n"
    ).ids
    state = kiln.State(model, capacity=len(prompt) + arguments.tokens - 1)
    stream = tokenizer.decode_stream(skip_special_tokens=True)
    start, count = time.perf_counter(), 0
    for token in generate(state, prompt, arguments.temperature, arguments.seed):
        count += 1
        if token == tokenizer.token_to_id("<|im_end|>"):
            break
        print(stream.step(token) or "", end="", flush=True)
    print(flush=True)
    rate = count / (time.perf_counter() - start)
    print(f"{count} tokens, {rate:.0f} a second, on {model.runtime.device.name}", file=sys.stderr)


if __name__ == "__main__":
    main()
