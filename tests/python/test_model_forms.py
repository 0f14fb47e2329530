"""Models that are compiled again for some of their inputs."""

import gc
from pathlib import Path

import kiln
import numpy as np
import pytest
from small_models import Weights, assert_close, expected, model_of

pytestmark = pytest.mark.filterwarnings("ignore:baked")
draw = Weights()


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        (
            """(float[n, 256] x) => (float[n, 256] y) {
                h = MatMul (x, w) s = Shape <end = 1> (x) c = Equal (s, one)
                y = If (c) <then_branch = a () => (float[n, 256] t) { t = Add (h, two) },
                            else_branch = b () => (float[n, 256] u) { u = Mul (h, two) }> }""",
            [[(1, 256)], [(3, 256)]],
        ),
        (
            """(float[1, 192, h, v] x) => (float[] y) {
                s = Shape (x) p = Resize <mode = "cubic"> (table, , , s) z = Add (x, p)
                y = MaxPool <kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_UPPER"> (z) }""",
            [[(1, 192, 12, 12)], [(1, 192, 10, 10)]],
        ),
        (
            """(float[n, 256] x, float[k, 256] z) => (float[] y) { h = MatMul (x, w) s = Shape <end = 1> (x)
                c = Cast <to = 1> (s) d = Div (h, c) y = Add (d, z) }""",
            [[(3, 256), (3, 256)], [(1, 256), (3, 256)]],
        ),
    ],
    ids=["branch", "resized table", "scale from a dim"],
)
def test_a_later_form_still_has_the_weights_that_it_needs(cpu, text, shapes):
    model = model_of(
        text, w=draw(256, 256, terms=256), table=draw(1, 192, 14, 14), one=[1], two=np.float32(2)
    )
    loaded = kiln.Model(model.SerializeToString(), runtime=cpu)
    for each in shapes:
        inputs = {name: draw(*shape) for name, shape in zip("xz", each, strict=False)}
        assert_close(loaded.run(inputs), expected(model, inputs))


def test_the_weights_of_a_form_go_with_it(cpu):
    model = model_of(
        """(float[1, 512] x, int64[1] a) => (float[] y) {
            b = Add (a, n) s = Slice (w, a, b) t = Relu (s) y = MatMul (x, t) }""",
        w=draw(1024, 512),
        n=[512],
    )
    loaded = kiln.Model(model.SerializeToString(), runtime=cpu)

    def resident_pages_after(starts):
        for start in starts:
            loaded.run({"x": draw(1, 512), "a": [start]})
        gc.collect()
        return int(Path("/proc/self/statm").read_text().split()[1])

    before = resident_pages_after(range(50))
    # Each form has a weight of 256 pages.
    assert resident_pages_after(range(50, 250)) - before < 50 * 256


def test_a_branch_reads_each_outer_value_that_it_names(cpu):
    inputs = {"x": np.float32([-1.5, 2]), "c": np.array(True)}
    for count in range(2, 30):
        names = [f"a_value_with_a_name_as_long_as_an_exporters_{i}" for i in range(count)]
        outer = " ".join(f"{name} = Abs (x)" for name in names)
        inner = " ".join(f"n{name} = Neg ({name})" for name in names)
        model = model_of(
            f"""(float[2] x, bool c) => (float[2] y) {{ {outer}
                y = If (c) <then_branch = t () => (float[2] v) {{ {inner} v = Sum (n{", n".join(names)}) }},
                            else_branch = e () => (float[2] u) {{ u = Abs (x) }}> }}"""
        )
        outputs = kiln.Model(model.SerializeToString(), runtime=cpu).run(inputs)
        assert outputs["y"].tolist() == [-1.5 * count, -2 * count]


def test_a_branch_on_data_gets_a_warning(cpu):
    model = model_of(
        """(float[100] x) => (float[100] y) { m = ReduceMax <keepdims = 0> (x) c = Greater (m, zero)
            y = If (c) <then_branch = a () => (float[100] t) { t = Neg (x) },
                        else_branch = b () => (float[100] u) { u = Abs (x) }> }""",
        zero=np.float32(0),
    )
    inputs = {"x": draw(100)}
    with pytest.warns(kiln.KilnWarning, match='the elements of "x" decide'):
        assert_close(kiln.Model(model.SerializeToString(), runtime=cpu).run(inputs), {"y": -inputs["x"]})


@pytest.mark.parametrize("side", ["floor", "ceil"])
@pytest.mark.parametrize("mapping", ["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"])
def test_a_nearest_resize_picks_the_same_elements_named_and_baked(cpu, mapping, side):
    for new in (1, 2, 19, 41):
        model = model_of(
            f"""(float[1, n] x) => (float[1, {new}] y) {{
                y = Resize <nearest_mode = "{side}", coordinate_transformation_mode = "{mapping}">
                    (x, , , s) }}""",
            s=[1, new],
        )
        named = kiln.Model(model.SerializeToString(), runtime=cpu)
        for old in range(2, 40):
            inputs = {"x": np.arange(old, dtype="float32")[None]}
            baked = kiln.Model(model.SerializeToString(), runtime=cpu, dims={"n": old})
            for loaded in (named, baked):
                np.testing.assert_array_equal(loaded.run(inputs)["y"], expected(model, inputs)["y"])
