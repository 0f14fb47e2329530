"""Ops on each element. Operands broadcast as in NumPy, and have one dtype."""

from typing import Literal

from .._apply import Array, apply
from .._literals import is_float_literal
from .._runtime import Runtime


def neg(x: Array, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """-x. Integers wrap."""
    return apply({"type": "neg"}, (x,), out, runtime)


def abs(x: Array, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """|x|. Integers wrap."""
    return apply({"type": "abs"}, (x,), out, runtime)


def relu(x: Array, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """x, or 0 where it is negative."""
    return apply({"type": "relu"}, (x,), out, runtime)


def exp(x: Array, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """e to the power of x."""
    return apply({"type": "exp"}, (x,), out, runtime)


def log(x: Array, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """The natural logarithm."""
    return apply({"type": "log"}, (x,), out, runtime)


def sqrt(x: Array, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """The square root."""
    return apply({"type": "sqrt"}, (x,), out, runtime)


def rsqrt(x: Array, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """1 / sqrt(x)."""
    return apply({"type": "rsqrt"}, (x,), out, runtime)


def erf(x: Array, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """The error function."""
    return apply({"type": "erf"}, (x,), out, runtime)


def tanh(x: Array, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """The hyperbolic tangent."""
    return apply({"type": "tanh"}, (x,), out, runtime)


def sigmoid(x: Array, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """1 / (1 + exp(-x))."""
    return apply({"type": "sigmoid"}, (x,), out, runtime)


def floor(x: Array, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """Rounds floats down."""
    return apply({"type": "floor"}, (x,), out, runtime)


def ceil(x: Array, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """Rounds floats up."""
    return apply({"type": "ceil"}, (x,), out, runtime)


def round(x: Array, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """Rounds floats to the nearest whole number, and a tie to the even one."""
    return apply({"type": "round"}, (x,), out, runtime)


def logical_not(x: Array, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """For bool."""
    return apply({"type": "not"}, (x,), out, runtime)


def gelu(
    x: Array,
    *,
    approximate: Literal["none", "tanh"] = "none",
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """x times the normal distribution function of x."""
    return apply({"type": "gelu", "approximate": approximate}, (x,), out, runtime)


def clip(
    x: Array,
    min: float | None = None,
    max: float | None = None,
    *,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """Holds x between two numbers. If they cross, `max` wins. A float bound makes integers float32."""
    to_float = (0,) if is_float_literal(min) or is_float_literal(max) else ()
    return apply({"type": "clip", "min": min, "max": max}, (x,), out, runtime, to_float)


def add(a: Array | float, b: Array | float, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """a + b. Integers wrap."""
    return apply({"type": "add"}, (a, b), out, runtime)


def sub(a: Array | float, b: Array | float, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """a - b. Integers wrap."""
    return apply({"type": "sub"}, (a, b), out, runtime)


def mul(a: Array | float, b: Array | float, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """a * b. Integers wrap."""
    return apply({"type": "mul"}, (a, b), out, runtime)


def div(a: Array | float, b: Array | float, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """a / b. Integers truncate, and give 0 where b is 0."""
    return apply({"type": "div"}, (a, b), out, runtime)


def pow(a: Array | float, b: Array | float, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """a to the power of b, which may have another dtype."""
    return apply({"type": "pow"}, (a, b), out, runtime)


def minimum(
    a: Array | float, b: Array | float, *, out: object = None, runtime: Runtime | None = None
) -> Array:
    """The smaller of a and b. NaN wins."""
    return apply({"type": "min"}, (a, b), out, runtime)


def maximum(
    a: Array | float, b: Array | float, *, out: object = None, runtime: Runtime | None = None
) -> Array:
    """The larger of a and b. NaN wins."""
    return apply({"type": "max"}, (a, b), out, runtime)


def equal(a: Array | float, b: Array | float, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """a == b, as bool."""
    return apply({"type": "equal"}, (a, b), out, runtime)


def less(a: Array | float, b: Array | float, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """a < b, as bool."""
    return apply({"type": "less"}, (a, b), out, runtime)


def greater(
    a: Array | float, b: Array | float, *, out: object = None, runtime: Runtime | None = None
) -> Array:
    """a > b, as bool."""
    return apply({"type": "greater"}, (a, b), out, runtime)


def logical_and(
    a: Array | float, b: Array | float, *, out: object = None, runtime: Runtime | None = None
) -> Array:
    """For bool."""
    return apply({"type": "and"}, (a, b), out, runtime)


def logical_or(
    a: Array | float, b: Array | float, *, out: object = None, runtime: Runtime | None = None
) -> Array:
    """For bool."""
    return apply({"type": "or"}, (a, b), out, runtime)


def where(
    condition: Array,
    a: Array | float,
    b: Array | float,
    *,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """a where the bool `condition` holds, and else b."""
    return apply({"type": "where"}, (condition, a, b), out, runtime)
