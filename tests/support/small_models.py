"""Small networks with the structure of real ones, as exporters write them."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime


def model_of(text, opset=17, functions="", **initializers):
    opsets = f'"" : {opset}, "com.microsoft" : 1, "local" : 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> model {text} {functions}")
    for name, array in initializers.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def expected(model, inputs):
    """ONNX Runtime's outputs, without the rewrites and the short cuts that change them."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return dict(zip([info.name for info in session.get_outputs()], session.run(None, inputs), strict=True))


def assert_close(actual, wanted, tolerance=1e-5):
    """By the norm of the difference over the norm."""
    assert list(actual) == list(wanted)
    for name, right in wanted.items():
        got = np.asarray(actual[name])
        assert (got.dtype, got.shape) == (right.dtype, right.shape), name
        error = np.linalg.norm(got.astype("f8") - right)
        assert error <= tolerance * np.linalg.norm(right.astype("f8")), name


class Weights:
    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)

    def __call__(self, *dims, terms=1):
        return (self.random.standard_normal(dims) / np.sqrt(terms)).astype("float32")


def convolutional(channels=8):
    """A stem, a residual block with batch norms, a depthwise block and a classifier."""
    draw, c = Weights(), channels
    weights = {
        "stem": draw(c, 3, 3, 3, terms=27),
        "w1": draw(c, c, 3, 3, terms=9 * c),
        "depthwise": draw(c, 1, 3, 3, terms=9),
        "pointwise": draw(2 * c, c, 1, 1, terms=c),
        "head": draw(5, 2 * c, terms=c),
        "head_bias": draw(5),
        "variance": 1 + np.abs(draw(c)),
    } | {name: draw(c) for name in ["bias", "gain", "shift", "mean"]}
    return model_of(
        """(float[batch, 3, height, width] x) => (float[batch, 5] y) {
            [stem] s = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (x, stem, bias)
            r = Relu (s)
            p = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (r)
            [block] c1 = Conv <pads = [1, 1, 1, 1]> (p, w1)
            [norm] n1 = BatchNormalization (c1, gain, shift, mean, variance)
            a = Add (n1, p)
            b = Relu (a)
            d = Conv <pads = [1, 1, 1, 1], group = CHANNELS> (b, depthwise)
            h = HardSwish (d)
            e = Conv (h, pointwise)
            g = GlobalAveragePool (e)
            f = Flatten (g)
            [head] y = Gemm <transB = 1> (f, head, head_bias)
        }""".replace("CHANNELS", str(c)),
        **weights,
    )


def images(batch, height=20, width=20):
    return {"x": Weights(batch)(batch, 3, height, width)}


ENCODER_LAYER = """
    q0_# = MatMul (h#, wq#) q1_# = Add (q0_#, bq#) q2_# = Reshape (q1_#, heads)
    q3_# = Transpose <perm = [0, 2, 1, 3]> (q2_#) q_# = Mul (q3_#, scale)
    k0_# = MatMul (h#, wk#) k2_# = Reshape (k0_#, heads) k_# = Transpose <perm = [0, 2, 3, 1]> (k2_#)
    v0_# = MatMul (h#, wv#) v1_# = Add (bv#, v0_#) v2_# = Reshape (v1_#, heads)
    v_# = Transpose <perm = [0, 2, 1, 3]> (v2_#)
    s0_# = MatMul (q_#, k_#) s1_# = Add (s0_#, penalty) p_# = Softmax (s1_#) c0_# = MatMul (p_#, v_#)
    c1_# = Transpose <perm = [0, 2, 1, 3]> (c0_#) c_# = Reshape (c1_#, merged)
    o_# = MatMul (c_#, wo#) r_# = Add (o_#, h#)
    m_# = ReduceMean <axes = [-1]> (r_#) d_# = Sub (r_#, m_#) sq_# = Pow (d_#, two)
    var_# = ReduceMean <axes = [-1]> (sq_#) ve_# = Add (var_#, epsilon) sd_# = Sqrt (ve_#)
    u_# = Div (d_#, sd_#) g_# = Mul (u_#, gain) n_# = Add (g_#, shift)
    f0_# = MatMul (n_#, up#) f1_# = Div (f0_#, root) f2_# = Erf (f1_#) f3_# = Add (f2_#, one)
    f4_# = Mul (f0_#, f3_#) f5_# = Mul (f4_#, half) f_# = MatMul (f5_#, down#) t_# = Add (f_#, n_#)
    h@ = LayerNormalization <epsilon = 1e-12> (t_#, gain, shift)
"""


def encoder(layers=2, width=32):
    """BERT's structure, with a norm and a GELU spelled out, and a head that shares the table of words."""
    draw = Weights()
    numbers = {"scale": 0.25, "two": 2, "epsilon": 1e-12, "root": 2**0.5, "one": 1, "half": 0.5}
    weights = {name: np.float32(number) for name, number in numbers.items()} | {
        "lowest": np.finfo("float32").min,
        "words": draw(50, width),
        "gain": 1 + draw(width) / 4,
        "shift": draw(width),
        "heads": [0, 0, 2, width // 2],
        "merged": [0, 0, width],
        "middle": [1, 2],
    }
    for i in range(layers):
        weights |= {f"{name}{i}": draw(width, width, terms=width) for name in ["wq", "wk", "wv", "wo"]}
        weights |= {f"bq{i}": draw(width), f"bv{i}": draw(width)}
        weights |= {
            f"up{i}": draw(width, 3 * width, terms=width),
            f"down{i}": draw(3 * width, width, terms=width),
        }
    body = "".join(ENCODER_LAYER.replace("#", str(i)).replace("@", str(i + 1)) for i in range(layers))
    return model_of(
        f"""(int64[batch, seq] ids, int64[batch, seq] mask) => (float[batch, seq, 50] logits) {{
            h0 = Gather (words, ids)
            kept = Cast <to = 1> (mask) hidden = Sub (one, kept) spread = Unsqueeze (hidden, middle)
            penalty = Mul (spread, lowest)
            {body}
            tied = Transpose (words) logits = MatMul (h{layers}, tied)
        }}""",
        **weights,
    )


def sentences(batch, length):
    mask = np.ones((batch, length), "int64")
    mask[1:, length // 2 :] = 0
    return {"ids": np.random.default_rng(length).integers(0, 50, (batch, length)), "mask": mask}
