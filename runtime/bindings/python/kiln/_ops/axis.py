"""The axis of an op that works along just one."""


def one_axis(axis: int) -> int:
    # To NumPy, None means all axes. To a descriptor, it would mean the default.
    if axis is None:
        raise TypeError("this op takes one axis, not None; reshape to one axis first")
    return axis
