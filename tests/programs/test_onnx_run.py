"""`kiln run model.onnx`: inputs, weights, folding and bad files."""

import gzip
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import assert_same, file_flags, normal, reference, run, save_model

SCALED = "(float[n, 3] x) => (float[n, 3] y) { y = Mul (x, w) }"
X = normal(2, 3)
W = normal(3)


def refusal(shell, inputs=(X,), outputs=1, path="model.onnx"):
    message = shell.refusal(2, "kiln", "run", path, "--device", "cpu", *file_flags(inputs, outputs))
    assert not Path("out0.npy").exists()
    return message


def test_shape_arithmetic_folds_and_the_rest_is_one_launch(shell):
    model = save_model(
        """(float[batch, length, 8] x) => (float[] y) {
            shape = Shape (x)
            outer = Slice (shape, zero, two)
            width = Gather (shape, two)
            half = Div (width, two)
            target = Concat <axis = 0> (outer, two, half)
            biased = Add (x, bias)
            heads = Reshape (biased, target)
            y = Transpose <perm = [0, 2, 1, 3]> (heads)
        }""",
        zero=[0],
        two=[2],
        bias=normal(8),
    )
    inputs = [normal(3, 5, 8)]
    assert shell.json("kiln", "run", "model.onnx", *file_flags(inputs, 1))["launches"] == 1
    assert_same([np.load("out0.npy")], reference(model, inputs))


def test_inputs_that_fix_shapes_are_baked_and_data_is_not(shell):
    save_model(
        "(float[2, 3] x, int64[1] axes, float s) => (float[] y) { m = ReduceMax (x, axes) y = Mul (m, s) }"
    )
    for axis, scale, compiled in [(0, 2, 1), (0, 3, 0), (1, 3, 1)]:
        flags = file_flags([X * scale, np.array([axis]), np.float32(scale)], 1)
        assert shell.json("kiln", "run", "model.onnx", *flags)["compiled"] == compiled
        assert_same([np.load("out0.npy")], [X.max(axis, keepdims=True) * scale * scale])


def test_an_output_may_be_an_input_a_weight_or_a_constant(shell):
    save_model("(float[2, 3] x, float[3] w) => (float[] x, float[] w, float[] n) { n = Neg (w) }", w=W)
    assert_same(run(shell, [X], 3), [X, W, -W])


@pytest.mark.parametrize(
    "dtype", "bool int8 uint16 int32 uint32 int64 uint64 float16 float32 float64".split()
)
def test_weights_may_be_lists_of_numbers(shell, dtype):
    weights = np.array([0, 1, -2]).astype(dtype)
    model = save_model("() => (float[] y) { y = Concat <axis = 0> (w, w) }")
    element = onnx.helper.np_dtype_to_tensor_dtype(weights.dtype)
    model.graph.output[0].type.tensor_type.elem_type = element
    model.graph.initializer.append(onnx.helper.make_tensor("w", element, [3], weights))
    assert not model.graph.initializer[0].raw_data
    onnx.save(model, "model.onnx")
    assert_same(run(shell, []), [np.tile(weights, 2)])


def test_bf16_travels_as_uint16(shell):
    save_model("(bfloat16[2] x) => (bfloat16[2] y) { y = Add (x, x) }")
    assert_same(run(shell, [np.array([0x3F80, 0xC000], "uint16")]), [np.array([0x4000, 0xC080], "uint16")])


@pytest.mark.parametrize(("rows", "expected"), [(1, -X[:1]), (2, X + W)])
def test_an_if_on_a_shape_takes_its_branch(shell, rows, expected):
    save_model(
        """(float[n, 3] x) => (float[] y) {
            rows = Shape <end = 1> (x)
            single = Equal (rows, one)
            t = If (single) <then_branch = a () => (float[] y) { y = Neg (x) },
                             else_branch = b () => (float[] y) { y = Add (x, w) }>
            y = Identity (t)
        }""",
        one=[1],
        w=W,
    )
    assert_same(run(shell, [X[:rows]]), [expected])


def test_nodes_that_no_output_needs_are_dropped(shell):
    save_model("(float[2, 3] x) => (float[] y) { a = Abs (x) b = Unique (a) c = Det (b) y = Neg (x) }")
    assert_same(run(shell, [X]), [-X])
    assert [stage["ops"] for stage in shell.json("kiln", "extract", "model.onnx")["stages"]] == [["Neg"]]


@pytest.mark.parametrize(
    "node", ["ConstantOfShape (huge)", "Reshape (x, huge)", "ReduceSum (x, huge)", 'Resize (x, "", "", huge)']
)
def test_a_huge_list_is_refused_before_it_is_made(shell, node):
    body = f"huge = Range (zero, end, one) y = {node}"
    save_model(f"(float[2, 3] x) => (float[] y) {{ {body} }}", zero=0, end=2**36, one=1)
    assert f"a list of {2**36} entries, over the limit of 4096" in refusal(shell)


def test_a_long_chain_of_constants_folds_without_recursion(shell):
    chain = "\n".join(f"n{i + 1} = Neg (n{i})" for i in range(50_000))
    save_model(f"(float[2, 3] x) => (float[] y) {{ {chain} y = Reshape (x, n50000) }}", n0=[3, 2])
    assert_same(run(shell, [X]), [X.reshape(3, 2)])


@pytest.mark.parametrize(
    ("body", "opset", "words"),
    [
        ("t = Det (x) y = Unique (t)", 21, ['Det node that writes "t"', "Unique", "kiln extract"]),
        ("y = Neg (x)", 30, ["opset 30 is newer than 29"]),
        ("y = Cast <to = 7> (x)", 21, ['"y" is declared as f32, but the model gives i64']),
        ("y = Clip (x, w)", 21, ["input 1 must have one element"]),
        ("y = com.example.Relu (x)", 21, ["com.example.Relu"]),
        ("y = Relu <slope = 2.0> (x)", 21, ['attribute "slope"']),
        ("y = Add <broadcast = 1, axis = 1> (x, w)", 6, ['attribute "axis"']),
        ("y = ReduceMax <axes = [0]> (x)", 18, ['attribute "axes"']),
        ("y = BatchNormalization <training_mode = 1> (x, w, w, w, w)", 21, ["training_mode=1"]),
        ("y, mean = BatchNormalization (x, w, w, w, w)", 9, ["output 1"]),
        ('y = Resize <mode = "area"> (x, "", w)', 21, ["mode=area"]),
        ("y = Conv (x, w)", 21, ["a rank of 3 or more"]),
        ("a = Neg (b) b = Abs (a) y = Add (x, b)", 21, ["cycle"]),
        ("y = Cast <to = 17> (x)", 21, ["float8e4m3fn"]),
        ("y = PRelu (x, w)", 6, ["from opset 7"]),
        ("y = Softmax <axis = 2> (x)", 21, ["Softmax", "axis 2"]),
        ("y = Softmax <axis = 1.0> (x)", 21, ['"axis" has the wrong type']),
        ("t = Transpose (x) y = Add (t, x)", 21, ['Add node that writes "y"']),
        ("y = Add (x, z)", 21, ['"z" is read before']),
        ("y = Neg (x) y = Abs (x)", 21, ['"y" is defined twice']),
        ("i = Constant <value_int = 3> () g = Gather (w, i) y = Add (x, g)", 21, ['cannot fold "g"', "3"]),
    ],
)
def test_what_cannot_run_is_named(shell, body, opset, words):
    save_model(f"(float[2, 3] x) => (float[] y) {{ {body} }}", opset, w=W)
    message = refusal(shell)
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("inputs", "outputs", "words"),
    [
        ([X], 1, "needs 2 --input files [a, b], not 1"),
        ([X, X], 2, "needs 1 --output file, not 2"),
        (
            [X, X.astype("float64")],
            1,
            'in1.npy: the input "b" has the wrong dtype: it is f64[2, 3], and must be f32[n, 3]',
        ),
        ([X.T, X], 1, 'in0.npy: the input "a" has the wrong dims'),
        ([X, normal(3, 3)], 1, 'the input "b" is f32[3, 3], and must be f32[n, 3], where "a" gives n = 2'),
    ],
)
def test_files_must_suit_the_model(shell, inputs, outputs, words):
    save_model("(float[n, 3] a, float[n, 3] b) => (float[] y) { y = Add (a, b) }")
    assert words in refusal(shell, inputs, outputs)


def test_a_damaged_model_is_refused(shell):
    model = save_model(SCALED, w=W)
    whole = model.SerializeToString()
    for content, cause in [
        (b"", ", or it is cut short"),
        (whole[: len(whole) // 2], ", or it is cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", " but a Git LFS pointer"),
        (gzip.compress(whole, mtime=0), " but a gzip or zip archive"),
        (b"<!DOCTYPE html>", " but a web page"),
    ]:
        Path("model.onnx").write_bytes(content)
        assert f"model.onnx: it is not an ONNX model{cause}" in refusal(shell)
    assert "No such file" in refusal(shell, path="absent.onnx")
    model.graph.initializer[0].raw_data = b"1234"
    onnx.save(model, "model.onnx")
    assert '"w": it holds 4 bytes' in refusal(shell)


def save_with_external_data(location, offset=4):
    model = save_model(SCALED, w=W)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location, offset, W.nbytes)
    model.graph.initializer[0].ClearField("raw_data")
    Path("folder/data").mkdir(parents=True)
    Path("folder/model.onnx").write_bytes(model.SerializeToString())
    for path in ["folder/data/w.bin", "outside.bin"]:
        Path(path).write_bytes(b"skip" + W.tobytes())
    Path("folder/link.bin").symlink_to("../outside.bin")


def test_weights_may_lie_in_a_file_beside_the_model(shell):
    save_with_external_data("data/w.bin")
    assert_same(run(shell, [X], path="folder/model.onnx"), [X * W])


def test_the_model_and_its_data_may_both_be_links_into_a_download_cache(shell):
    save_with_external_data("link.bin")
    Path("folder/model.onnx").rename("blob")
    Path("folder/model.onnx").symlink_to("../blob")
    assert_same(run(shell, [X], path="folder/model.onnx"), [X * W])


@pytest.mark.parametrize(
    ("location", "offset", "words"),
    [
        ("../outside.bin", 4, "outside the model's folder"),
        ("{folder}/outside.bin", 4, "outside the model's folder"),
        ("link.bin", 4, "outside the model's folder"),
        ("absent.bin", 4, "absent.bin: No such file"),
        ("data", 4, "not a regular file"),
        ("data/w.bin", 8, "has only 16"),
    ],
)
def test_external_data_must_be_whole_and_inside_the_models_folder(shell, location, offset, words):
    save_with_external_data(location.format(folder=shell.folder), offset)
    assert words in refusal(shell, path="folder/model.onnx")
