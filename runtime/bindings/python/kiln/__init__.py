"""Kiln's ops on NumPy arrays, DLPack tensors, PyOpenCL arrays and its own tensors.

    rows = kiln.gather(table, ids, axis=0)

An op returns the kind of array that it is given, or adds a node if it is given a Graph's values. It runs on
`runtime`, else where a Tensor or a PyOpenCL array lies, else on default_runtime(). With `out` it writes
there, and returns that. Python's numbers and lists take the dtype of the other operands, but a float
beside integers or bools makes the op float32.
"""

from . import _core, _errors, _types
from ._apply import run
from ._default import default_runtime, set_default_runtime
from ._descriptor import Descriptor, load_manifest
from ._errors import (
    CancelledError,
    DeviceError,
    DeviceNotFoundError,
    Error,
    IndexOutOfRangeError,
    InvalidArgumentError,
    KilnWarning,
    NotCachedError,
    StorageError,
    UnsupportedError,
)
from ._event import Event
from ._graph import Graph, Value
from ._ops.conversion import cast, dequantize, quantize
from ._ops.elementwise import (
    abs,
    add,
    ceil,
    clip,
    div,
    equal,
    erf,
    exp,
    floor,
    gelu,
    greater,
    less,
    log,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    mul,
    neg,
    pow,
    relu,
    round,
    rsqrt,
    sigmoid,
    sqrt,
    sub,
    tanh,
    where,
)
from ._ops.indexing import gather, gather_elements, gather_nd, one_hot
from ._ops.movement import (
    broadcast,
    concat,
    depth_to_space,
    identity,
    pad,
    reshape,
    slice,
    space_to_depth,
    split,
    tile,
    transpose,
)
from ._ops.reductions import (
    arg_max,
    arg_min,
    layer_norm,
    log_softmax,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
    rms_norm,
    softmax,
)
from ._plan import Plan, PlanFuture, Replay
from ._records import Counters, DeviceInfo, LogEntry, Remote
from ._runtime import Runtime, devices
from ._tensor import Tensor
from ._types import Quantization, TensorType

__version__: str = _core.version
__all__ = [
    "CancelledError",
    "Counters",
    "Descriptor",
    "DeviceError",
    "DeviceInfo",
    "DeviceNotFoundError",
    "Error",
    "Event",
    "Graph",
    "IndexOutOfRangeError",
    "InvalidArgumentError",
    "KilnWarning",
    "LogEntry",
    "NotCachedError",
    "Plan",
    "PlanFuture",
    "Quantization",
    "Remote",
    "Replay",
    "Runtime",
    "StorageError",
    "Tensor",
    "TensorType",
    "UnsupportedError",
    "Value",
    "abs",
    "add",
    "arg_max",
    "arg_min",
    "broadcast",
    "cast",
    "ceil",
    "clip",
    "concat",
    "default_runtime",
    "depth_to_space",
    "dequantize",
    "devices",
    "div",
    "equal",
    "erf",
    "exp",
    "floor",
    "gather",
    "gather_elements",
    "gather_nd",
    "gelu",
    "greater",
    "identity",
    "layer_norm",
    "less",
    "load_manifest",
    "log",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "maximum",
    "minimum",
    "mul",
    "neg",
    "one_hot",
    "pad",
    "pow",
    "quantize",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "relu",
    "reshape",
    "rms_norm",
    "round",
    "rsqrt",
    "run",
    "set_default_runtime",
    "sigmoid",
    "slice",
    "softmax",
    "space_to_depth",
    "split",
    "sqrt",
    "sub",
    "tanh",
    "tile",
    "transpose",
    "where",
]

_core.connect(Tensor, _types.make_type, _errors.make_error)

# Tracebacks and pickles then show the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
