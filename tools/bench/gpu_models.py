#!/usr/bin/env python3
"""Times whole models on an NVIDIA GPU, in Kiln and its peers, and prints one JSON row for each.

A run takes NumPy arrays and gives one. Every result is first compared with PyTorch's in f32, without TF32.
It needs the package kiln, torch, timm, transformers and onnxscript, and tinygrad for that peer.
"""

import argparse
import json
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

Arrays = dict[str, Any]
Run = Callable[[], Any]

IMAGE_MODELS = {
    "resnet50": "resnet50",
    "mobilenetv3": "mobilenetv3_small_100",
    "vit_tiny": "vit_tiny_patch16_224",
}
CASES = ["resnet50:1", "resnet50:32", "mobilenetv3:1", "vit_tiny:1", "minilm:1", "minilm:32"]


class MiniLm(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        import transformers

        super().__init__()
        sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12}
        self.bert = transformers.BertModel(transformers.BertConfig(intermediate_size=1536, **sizes))

    def forward(self, input_ids: Any, attention_mask: Any) -> Any:
        return self.bert(input_ids, attention_mask=attention_mask)[0]


def random_module(name: str) -> Any:
    """`name` is minilm, or an image model. The weights are the same in every call."""
    torch.manual_seed(0)
    if name == "minilm":
        return MiniLm().eval()
    import timm

    module = timm.create_model(IMAGE_MODELS.get(name, name))
    # A new model's batch norms would turn whole branches off.
    for norm in (part for part in module.modules() if isinstance(part, torch.nn.BatchNorm2d)):
        norm.momentum = 1.0
        torch.nn.init.uniform_(norm.weight, 0.2, 0.6)
    module.train()(torch.randn(4, 3, 224, 224))
    return module.eval()


def random_inputs(name: str, batch: int) -> Arrays:
    random = np.random.default_rng(0)
    if name != "minilm":
        return {"x": random.standard_normal((batch, 3, 224, 224), "f4")}
    ids = random.integers(2000, 8000, (batch, 128))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)}


def exported(name: str, folder: Path) -> Path:
    path = folder / name / "model.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        inputs = random_inputs(name, 2)
        named = {0: "batch", 1: "seq"} if name == "minilm" else {0: "batch"}
        arguments = tuple(map(torch.from_numpy, inputs.values()))
        options = {"input_names": list(inputs), "dynamic_shapes": (named,) * len(inputs), "verbose": False}
        torch.onnx.export(random_module(name), arguments, path, **options)
    return path


def kiln_run(path: Path, inputs: Arrays, precision: Any) -> Run:
    import kiln

    first = next(iter(inputs.values()))
    dims = {"batch": first.shape[0]} | ({"seq": first.shape[1]} if first.ndim == 2 else {})
    model = kiln.Model(path, runtime=kiln.Runtime("opencl:NVIDIA"), dims=dims, precision=precision)
    return lambda: next(iter(model.run(inputs).values()))


def cuda_graph_run(module: Any, inputs: Arrays, dtype: Any) -> Run:
    module = module.to("cuda", dtype)
    hosts = [torch.from_numpy(array) for array in inputs.values()]
    placed = [host.cuda() for host in hosts]

    def forward() -> Any:
        return module(*(x.to(dtype) if x.is_floating_point() else x for x in placed)).float()

    # The libraries choose their kernels in the first runs, which a capture does not allow.
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            forward()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = forward()

    def run() -> Any:
        for tensor, host in zip(placed, hosts, strict=True):
            tensor.copy_(host)
        graph.replay()
        return output.cpu().numpy()

    return run


def tinygrad_run(path: Path, inputs: Arrays) -> Run:
    os.environ["DEV"] = "CL"
    from tinygrad import Tensor, TinyJit
    from tinygrad.nn.onnx import OnnxRunner

    runner = OnnxRunner(path)
    compiled = TinyJit(lambda **tensors: next(iter(runner(tensors).values())).realize())
    return lambda: compiled(**{name: Tensor(array).realize() for name, array in inputs.items()}).numpy()


def milliseconds(run: Run, seconds: float = 1) -> float:
    """The median of the runs in that time, and of 11 at least."""
    times: list[float] = []
    while len(times) < 11 or sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def measure(case: str, peers: list[str], folder: Path) -> None:
    name, batch = case.split(":")
    path, inputs, module = exported(name, folder), random_inputs(name, int(batch)), random_module(name)
    wanted = module.cuda()(*(torch.from_numpy(array).cuda() for array in inputs.values())).cpu().numpy()
    makers: dict[str, Callable[[], Run]] = {
        "kiln": lambda: kiln_run(path, inputs, "f32"),
        "kiln-f16": lambda: kiln_run(path, inputs, "f16"),
        "graph": lambda: cuda_graph_run(module, inputs, torch.float32),
        "graph-f16": lambda: cuda_graph_run(random_module(name), inputs, torch.float16),
        "tinygrad": lambda: tinygrad_run(path, inputs),
    }
    for peer in peers:
        run = makers[peer]()
        error = max(float(np.linalg.norm(run() - wanted) / np.linalg.norm(wanted)) for _ in range(3))
        if not error <= (5e-2 if peer.endswith("f16") else 1e-3):
            raise SystemExit(f"{peer} gives a wrong result for {case}: it is off by {error:.1e}")
        row = {"case": case, "peer": peer, "device": torch.cuda.get_device_name(), "error": error}
        print(json.dumps(row | {"ms": milliseconds(run)}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the exported models are kept")
    parser.add_argument("--case", action="append", metavar="MODEL:BATCH", help="minilm, or a name in timm")
    parser.add_argument(
        "--peer", action="append", choices=["kiln", "kiln-f16", "graph", "graph-f16", "tinygrad"]
    )
    arguments = parser.parse_args()
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    for case in arguments.case or CASES:
        measure(case, arguments.peer or ["kiln", "kiln-f16", "graph", "graph-f16"], arguments.folder)


if __name__ == "__main__":
    main()
