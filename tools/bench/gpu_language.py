#!/usr/bin/env python3
"""Times decoding and attention on an NVIDIA GPU, in Kiln and in PyTorch, and prints JSON rows.

A step of decoding takes a token and gives its logits as NumPy arrays, after a past of 128. PyTorch runs it
as a CUDA graph, with 4-bit weights widened beforehand. Each result is first compared with PyTorch's.
It needs the package kiln, torch and onnx.
"""

import argparse
import dataclasses
import json
from pathlib import Path
from typing import Any

import kiln
import numpy as np
import onnx
import torch
from decoder_model import EPSILON, Config, Decoder
from gpu_models import cuda_graph_run, milliseconds
from torch.nn import functional

PAST = 128
SMOLLM2 = Config(layers=30, hidden=576, inner=1536, heads=9, kv_heads=3, vocabulary=49152)
WIDE = Config(layers=6, hidden=4096, inner=14336, heads=32, kv_heads=8, vocabulary=1024, dtype="float16")
DECODERS = {
    "smollm2-f32": SMOLLM2,
    "smollm2-f16": dataclasses.replace(SMOLLM2, dtype="float16"),
    "smollm2-q4": dataclasses.replace(SMOLLM2, bits=4),
    "wide-f16": WIDE,
    "wide-q4": dataclasses.replace(WIDE, bits=4, layers=12),
}


class TorchDecoder(torch.nn.Module):  # type: ignore[misc]
    """It writes its tokens from `start` on, into a cache that stays where it is."""

    def __init__(self, decoder: Decoder) -> None:
        super().__init__()
        self.config, self.start = decoder.config, 0
        weights = {
            name: torch.from_numpy(np.asarray(array)).cuda() for name, array in decoder.weights.items()
        }
        for name in [name for name in weights if f"{name}.scales" in weights]:
            levels = torch.stack([weights[name] & 15, weights[name] >> 4], -1).flatten(2).to(torch.int8) - 8
            weights[name] = (levels * weights[f"{name}.scales"][..., None]).flatten(1).T
        self.weights = weights
        dims = (self.config.layers, 2, 1, self.config.kv_heads, PAST + 1, self.config.head_size)
        self.cache = weights["cos"].new_zeros(dims)

    def forward(self, ids: Any) -> Any:
        config, weights, end = self.config, self.weights, self.start + ids.shape[1]
        cos, sin = weights["cos"][self.start : end], weights["sin"][self.start : end]
        x = weights["table"][ids]

        def norm(name: str) -> Any:
            return functional.rms_norm(x, (config.hidden,), weights[name], EPSILON)

        for layer in range(config.layers):
            heads = (norm(f"{layer}.first") @ weights[f"{layer}.qkv"]).unflatten(2, (-1, config.head_size))
            both, v = heads.transpose(1, 2).split([config.heads + config.kv_heads, config.kv_heads], 1)
            low, high = both.chunk(2, -1)
            turned = torch.cat([low * cos - high * sin, high * cos + low * sin], -1)
            q, k = turned.split([config.heads, config.kv_heads], 1)
            keys, values = self.cache[layer, ..., :end, :]
            keys[:, :, self.start :], values[:, :, self.start :] = k, v
            seen = functional.scaled_dot_product_attention(
                q, keys, values, is_causal=self.start == 0, enable_gqa=True
            )
            x = x + seen.transpose(1, 2).flatten(2) @ weights[f"{layer}.out"]
            normal = norm(f"{layer}.second")
            inner = functional.silu(normal @ weights[f"{layer}.gate"]) * (normal @ weights[f"{layer}.up"])
            x = x + inner @ weights[f"{layer}.down"]
        return norm("norm") @ weights["head"]


def require_close(case: str, actual: Any, wanted: Any, is_half: bool) -> None:
    error = float(np.linalg.norm(actual.astype("f4") - wanted) / np.linalg.norm(wanted))
    if not error <= (2e-2 if is_half else 1e-3):
        raise SystemExit(f"Kiln gives a wrong result for {case}: it is off by {error:.1e}")


def report(case: str, **figures: float) -> None:
    print(json.dumps({"case": case, "device": torch.cuda.get_device_name()} | figures), flush=True)


def queued_milliseconds(launch: Any, finish: Any) -> float:
    """For one of many launches in a row."""

    def run() -> None:
        for _ in range(20):
            launch()
        finish()

    return milliseconds(run, 0.2) / 20


def saved(name: str, decoder: Decoder, folder: Path) -> Path:
    path = folder / name / "model.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        onnx.save(decoder.model(), path, save_as_external_data=True, location="weights")
    return path


def time_decoding(name: str, runtime: kiln.Runtime, folder: Path) -> None:
    decoder = Decoder(DECODERS[name])
    model = kiln.Model(saved(name, decoder, folder), runtime=runtime, dims={"batch": 1}, stateful=True)
    state, peer = kiln.State(model, PAST + 1), TorchDecoder(decoder)
    ids = np.random.default_rng(0).integers(0, 1000, (1, PAST + 1))
    prompt = {"input_ids": ids[:, :PAST], "attention_mask": np.ones((1, PAST), "i8")}
    step = {"input_ids": ids[:, PAST:], "attention_mask": np.ones_like(ids)}

    def run_from(length: int, inputs: dict[str, Any]) -> Any:
        state.rewind(length)
        return state.run(inputs)["logits"]

    is_half = decoder.config.dtype == "float16"
    wanted = peer(torch.from_numpy(prompt["input_ids"]).cuda()).float().cpu().numpy()
    require_close(f"{name}'s prompt", run_from(0, prompt), wanted, is_half)
    prompt_ms = milliseconds(lambda: run_from(0, prompt), 0.2)
    peer.start = PAST
    graph = cuda_graph_run(peer, {"ids": step["input_ids"]}, peer.cache.dtype)
    before = runtime.counters().launches
    require_close(name, run_from(PAST, step), graph(), is_half)
    launches = runtime.counters().launches - before

    source = torch.empty(1 << 30, dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    copy_rate = 2 * source.numel() / queued_milliseconds(lambda: target.copy_(source), torch.cuda.synchronize)
    streamed = sum(
        array.nbytes for key, array in decoder.weights.items() if key not in ("table", "cos", "sin")
    )
    ms = milliseconds(lambda: run_from(PAST, step))
    figures = {"ms": ms, "graph_ms": milliseconds(graph), "share_of_copy": streamed / ms / copy_rate}
    report(name, launches=launches, prompt_ms=prompt_ms, **figures)


def time_attention(runtime: kiln.Runtime, dtype: str, length: int, size: int, causal: bool) -> None:
    """Every case has 8,192 tokens, and a width of 1,024."""
    case = f"attention-{dtype}-{length}x{size}" + "-causal" * causal
    arrays = np.random.default_rng(0).standard_normal((3, 8192 // length, 1024 // size, length, size), "f4")
    tensors, peers = (
        [runtime.upload(x) for x in arrays.astype(dtype)],
        torch.from_numpy(arrays.astype(dtype)).cuda(),
    )
    plan = runtime.compile({"type": "attention", "causal": causal, "inputs": [x.type for x in tensors]})
    result = runtime.empty(tensors[0].shape, dtype)

    def peer() -> Any:
        return functional.scaled_dot_product_attention(*peers, is_causal=causal)

    plan.run(tensors, [result])
    require_close(case, result.numpy(), peer().float().cpu().numpy(), dtype == "float16")
    ms = queued_milliseconds(lambda: plan.enqueue(tensors, [result]), runtime.finish)
    report(case, ms=ms, torch_ms=queued_milliseconds(peer, torch.cuda.synchronize))


ATTENTION_CASES = [
    (dtype, length, size, causal)
    for dtype in ("float16", "float32")
    for length in (128, 512, 4096)
    for size, causal in ((64, False), (64, True), (128, True))
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models are kept")
    parser.add_argument("--case", action="append", choices=[*DECODERS, "attention"])
    arguments = parser.parse_args()
    torch.set_grad_enabled(False)
    torch.backends.cuda.matmul.allow_tf32 = False
    runtime = kiln.Runtime("opencl:NVIDIA")
    for name in arguments.case or [*DECODERS, "attention"]:
        if name in DECODERS:
            time_decoding(name, runtime, arguments.folder)
        for case in ATTENTION_CASES if name == "attention" else []:
            time_attention(runtime, *case)


if __name__ == "__main__":
    main()
