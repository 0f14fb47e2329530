"""ONNX Runtime's sessions on Kiln's provider."""

import os
import subprocess
import sys
import textwrap

import kiln.onnxruntime
import numpy as np
import onnxruntime
from small_models import Weights, assert_close, expected, model_of

X = {"x": Weights(1)(3, 24)}
NO_FALLBACK = {"session.disable_cpu_ep_fallback": "1"}


def dense():
    text = """(float[batch, 24] x) => (float[batch, 8] y) {
        p = MatMul (x, w) a = LeakyRelu <alpha = 0.25> (p)
        s = Mul (a, gain) t = Add (s, same) y = MatMul (t, v) }"""
    # ONNX Runtime merges equal initializers.
    draw, two = Weights(), np.float32([2])
    return model_of(text, w=draw(24, 40), v=draw(40, 8), gain=two, same=two)


def open_session(model, device, config=NO_FALLBACK, log_level=2, **settings):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = log_level
    for key, value in config.items():
        options.add_session_config_entry(key, value)
    kiln.onnxruntime.add_provider(options, device=device, **settings)
    source = model if isinstance(model, str) else model.SerializeToString()
    # Else an error makes ONNX Runtime's Python package start over on its CPU provider.
    return onnxruntime.InferenceSession(source, options, enable_fallback=False)


def assert_runs(session, model, inputs, tolerance=1e-5):
    wanted = expected(model, inputs)
    assert_close(dict(zip(wanted, session.run(None, inputs), strict=True)), wanted, tolerance)


def in_own_process(script, **environment):
    """The finished process, which has this module's names."""
    source = "from provider_sessions import *\n" + textwrap.dedent(script)
    path = os.pathsep.join([os.path.dirname(__file__), os.environ.get("PYTHONPATH", "")])
    variables = os.environ | {"PYTHONPATH": path} | environment
    return subprocess.run(
        [sys.executable, "-c", source], env=variables, capture_output=True, text=True, timeout=300
    )
