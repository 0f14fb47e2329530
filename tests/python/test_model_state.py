"""KV caches that stay on the device."""

import concurrent.futures
import subprocess
import sys
from pathlib import Path

import kiln
import numpy as np
import onnx
import onnxruntime
import pytest
import tokenizers
from decoder_model import Config, Decoder
from onnx_models import normal, save_model

IDS = np.random.default_rng(0).integers(0, 50, (2, 9))


def decoder(**options):
    config = Config(
        layers=2, hidden=64, inner=96, heads=4, kv_heads=2, vocabulary=50, positions=64, **options
    )
    return Decoder(config).model().SerializeToString()


def whole_logits(source, ids):
    session = onnxruntime.InferenceSession(source)
    empty = {given.name: np.zeros((len(ids), 2, 0, 16), "f4") for given in session.get_inputs()[2:]}
    return session.run(["logits"], {"input_ids": ids, "attention_mask": np.ones_like(ids), **empty})[0]


def feed(state, ids):
    return {"input_ids": ids, "attention_mask": np.ones((len(ids), state.length + ids.shape[1]), "i8")}


def in_pieces(state, ids, borders):
    return np.concatenate([state.run(feed(state, piece))["logits"] for piece in np.split(ids, borders, 1)], 1)


@pytest.fixture(scope="module")
def source():
    return decoder()


@pytest.fixture(scope="module")
def model(source, cpu):
    return kiln.Model(source, runtime=cpu, stateful=True)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(("bits", "precision"), [(None, "f32"), (4, "f32"), (4, "f16")])
def test_steps_give_what_one_run_does_and_compile_nothing(runtime, bits, precision):
    source = decoder(bits=bits)
    model = kiln.Model(source, runtime=runtime, dims={"batch": 1}, precision=precision, stateful=True)
    assert (list(model.inputs), list(model.outputs)) == (["input_ids", "attention_mask"], ["logits"])
    compiled = runtime.counters().compiled
    state = kiln.State(model, 9)
    logits = in_pieces(state, IDS[:1], [3, 4, 5, 7, 8])
    tolerance = 1e-4 if precision == "f32" else 3e-2
    np.testing.assert_allclose(logits, whole_logits(source, IDS[:1]), rtol=tolerance, atol=tolerance)
    assert (state.length, runtime.counters().compiled) == (9, compiled)


def test_a_batch_runs_on_tensors(source, model, cpu):
    state = kiln.State(model, 20, dims={"batch": 2})
    state.run(feed(state, IDS[:, :8]))
    inputs = {name: cpu.upload(array) for name, array in feed(state, IDS[:, 8:]).items()}
    assert len(state.profile(inputs).launches) > 10 and state.length == 8
    np.testing.assert_allclose(
        state.run(inputs)["logits"].numpy(), whole_logits(source, IDS)[:, 8:], 1e-4, 1e-4
    )


def test_conversations_run_side_by_side(source, model):
    def talk(row):
        return in_pieces(kiln.State(model, 9), IDS[row % 2][None], range(1, 9))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(talk, range(8)))
    np.testing.assert_allclose(
        np.concatenate(answers), np.tile(whole_logits(source, IDS), (4, 1, 1)), 1e-4, 1e-4
    )


def test_a_refused_run_loses_nothing(source, runtime):
    state = kiln.State(kiln.Model(source, runtime=runtime, dims={"batch": 1}, stateful=True), 6)
    state.run(feed(state, IDS[:1, :4]))
    with pytest.raises(
        kiln.InvalidArgumentError, match="holds 4 of its capacity of 6, so it has no room for 3"
    ):
        state.run(feed(state, IDS[:1, 4:7]))
    with pytest.raises(kiln.InvalidArgumentError, match=r"do not continue the state.*total = 1"):
        state.run({"input_ids": IDS[:1, :1], "attention_mask": [[1]]})
    with pytest.raises(IndexError, match="50"):
        state.run(feed(state, np.int64([[50]])))
    with pytest.raises(IndexError, match="mask has padding"):
        state.run({"input_ids": IDS[:1, :1], "attention_mask": [[0, 1, 1, 1, 1]]})
    assert state.length == 4
    for _ in range(2):
        np.testing.assert_allclose(
            in_pieces(state, IDS[:1, 4:6], [1]), whole_logits(source, IDS[:1])[:, 4:6], 1e-4, 1e-4
        )
        state.rewind(4)


def test_misuse_is_named(source, model, cpu):
    state = kiln.State(model, 4)
    for action, complaint in [
        (lambda: model.run(feed(state, IDS[:1])), "one of its states"),
        (lambda: kiln.State(kiln.Model(source, runtime=cpu), 4), "load it with the option stateful"),
        (lambda: kiln.State(model, 0), "1 or more"),
        (lambda: kiln.State(model, 2**62), "the state"),
        (lambda: kiln.State(model, 4, dims={"bach": 2}), 'no dim named "bach".*batch'),
        (lambda: kiln.Model(source, runtime=cpu, dims={"past": 3}, stateful=True), "fixed length"),
        (lambda: state.run(feed(state, IDS[:, :2])), "batch = 2, and the state was made for 1"),
        (lambda: state.run(feed(state, IDS[:1, :2]) | {"past.0.k": [0.0]}), "that its state holds"),
        (lambda: state.rewind(1), "holds 0"),
    ]:
        with pytest.raises(kiln.Error, match=complaint):
            action()


def test_any_input_that_an_output_extends_is_kept(runtime, folder):
    text = "(float[2, n, size] past, float[2, m, 3] x) => (float[] all, float[] y)"
    save_model(text + "{ all = Concat <axis = -2> (past, x) y = ReduceMax (all, one) }", one=[1])
    state = kiln.State(kiln.Model("model.onnx", runtime=runtime, stateful=True), 8)
    x = normal(2, 7, 3)
    for start, end in [(0, 2), (2, 3), (3, 7)]:
        np.testing.assert_array_equal(
            state.run({"x": x[:, start:end]})["y"], x[:, :end].max(1, keepdims=True)
        )
    save_model("(float[n] x) => (float[] y) { y = Relu (x) }")
    with pytest.raises(kiln.InvalidArgumentError, match="no state to keep"):
        kiln.Model("model.onnx", runtime=runtime, stateful=True)


def test_pasts_must_grow_alike_and_may_be_all_the_outputs(cpu, folder):
    text = "(float[n] a, float[n] b, float[m] x) => (float[] c, float[] d) { c = Concat <axis = 0> (a, x)"
    save_model(text + " d = Concat <axis = 0> (b, x) }")
    state = kiln.State(kiln.Model("model.onnx", runtime=cpu, stateful=True), 8)
    assert (state.run({"x": normal(3)}), state.length) == ({}, 3)
    save_model(text + " d = Concat <axis = 0> (b, one) }", one=np.float32([1]))
    with pytest.raises(kiln.InvalidArgumentError, match="grow by m and by 1"):
        kiln.Model("model.onnx", runtime=cpu, stateful=True)


def test_a_prewarmed_cache_serves_a_generation(source, folder, kiln_program, python):
    Path("model.onnx").write_bytes(source)
    kiln_program("prewarm", "model.onnx", "--stateful", "--dim", "batch=1", "--device", "opencl")
    script = """
        model = kiln.Model("model.onnx", runtime=kiln.Runtime("opencl"), dims={"batch": 1}, stateful=True)
        state = kiln.State(model, 64)
        for count in [5] + [1] * 59:
            state.run({"input_ids": [[7] * count], "attention_mask": [[1] * (state.length + count)]})
        print(state.length, model.runtime.counters().compiled)
    """
    assert python(script, KILN_NO_COMPILE="1") == ["64", "0"]


@pytest.mark.parametrize("weights", [{"bits": 4}, {"dtype": "float16"}])
def test_a_step_takes_six_launches_a_layer_on_a_gpu(folder, weights):
    def launches(layers):
        config = Config(layers, hidden=576, inner=256, heads=9, kv_heads=3, vocabulary=50, **weights)
        onnx.save(Decoder(config).model(), "model.onnx")
        program = Path(__file__).parents[2] / "build/tools/gen-kernel"
        flags = ["--stateful", "--dim", "batch=1", "--dim", "seq=1", "--target", "nvidia", "--launch"]
        return subprocess.check_output([program, "model.onnx", *flags], text=True).count('"global_size"')

    assert launches(4) - launches(2) == 12


def test_the_example_streams_the_likeliest_tokens(source, folder):
    Path("model.onnx").write_bytes(source)
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{i}": i for i in range(50)}, "w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save("tokenizer.json")
    example = Path(__file__).parents[2] / "tools/examples/generate_text.py"
    arguments = [sys.executable, example, ".", "w3 w4", "--tokens", "3", "--temperature", "0"]
    answer = [int(word[1:]) for word in subprocess.check_output(arguments, text=True).split()]
    prompt = tokenizer.compile().encode("<|im_start|>user\nw3 w4<|im_end|>\n<|im_start|>assistant\n").ids
    assert answer == list(whole_logits(source, np.int64([prompt + answer]))[0, -4:-1].argmax(-1))
