"""A model that someone else exported. It is downloaded once, into Hugging Face's own cache."""

import kiln
import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from small_models import assert_close, expected


def test_minilm_agrees_with_onnx_runtime(runtime):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    model = kiln.Model(path, runtime=runtime)
    for batch, length in [(1, 40), (3, 17)]:
        ids = np.random.default_rng(length).integers(2000, 8000, (batch, length))
        mask = np.ones_like(ids)
        mask[1:, -3:] = 0
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        assert_close(model.run(inputs), expected(onnx.load(path), inputs), 1e-4)
