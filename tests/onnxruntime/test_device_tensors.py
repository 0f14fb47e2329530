"""I/O binding."""

import kiln.onnxruntime
import numpy as np
from decoder_model import Config, Decoder
from provider_sessions import X, dense, open_session
from small_models import assert_close, expected, model_of

IDS = np.random.default_rng(0).integers(0, 50, (1, 5))


def test_a_tensor_goes_from_session_to_session(device):
    twice = model_of("(float[n, 8] y) => (float[n, 8] z) { z = Add (y, y) }")
    first, second = open_session(dense(), device), open_session(twice, device, use_disk_cache=False)
    x = kiln.onnxruntime.to_device(X["x"], device)
    y, z = (kiln.onnxruntime.empty([3, 8], "float32", device) for _ in range(2))
    for session, source, target in [(first, x, y), (second, y, z)]:
        binding = session.io_binding()
        binding.bind_ortvalue_input(session.get_inputs()[0].name, source)
        binding.bind_ortvalue_output(session.get_outputs()[0].name, target)
        session.run_with_iobinding(binding)
    assert (z.device_name() == "cpu") == (device == "cpu")
    assert_close({"y": z.numpy() / 2}, expected(dense(), X))


def test_a_kv_cache_stays_on_the_device(device):
    config = Config(layers=1, hidden=32, inner=32, heads=2, kv_heads=1, vocabulary=50, positions=8)
    model = Decoder(config).model()
    empty = {f"past.0.{part}": np.zeros((1, 1, 0, 16), "f4") for part in "kv"}
    wanted = expected(model, {"input_ids": IDS, "attention_mask": np.ones_like(IDS)} | empty)["logits"]
    session = open_session(model, device)
    pasts = [kiln.onnxruntime.to_device(np.zeros((1, 1, 8, 16), "f4"), device) for _ in empty]
    for start, end in [(0, 3), (3, 4), (4, 5)]:
        binding = session.io_binding()
        binding.bind_cpu_input("input_ids", IDS[:, start:end])
        binding.bind_cpu_input("attention_mask", np.ones((1, end), "i8"))
        binding.bind_output("logits")
        for name, past in zip(empty, pasts, strict=True):
            binding.bind_ortvalue_input(name, past)
            binding.bind_ortvalue_output(name.replace("past", "present"), past)
        session.run_with_iobinding(binding)
        np.testing.assert_allclose(binding.get_outputs()[0].numpy(), wanted[:, start:end], 1e-4, 1e-4)
