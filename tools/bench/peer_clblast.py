"""CLBlast's f32 matrix products, through its C interface, on the first OpenCL device."""

import ctypes
import math
from ctypes import byref, c_float, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np
from peer_frameworks import Call, Peer
from peer_ops import Descriptor, as_graph

ALL_DEVICES, DEVICE_NAME, COPY_HOST_POINTER = 0xFFFFFFFF, 0x102B, 1 << 5
ROW_MAJOR, PLAIN, TRANSPOSED = 101, 111, 112


def require(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"OpenCL or CLBlast gave status {status}")


def sizes(*numbers: int) -> list[c_size_t]:
    return [c_size_t(number) for number in numbers]


class ClBlast(Peer):
    uses_cuda = False

    def __init__(self) -> None:
        self.cl, self.blast = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
        for create in (self.cl.clCreateContext, self.cl.clCreateCommandQueue, self.cl.clCreateBuffer):
            create.restype = c_void_p
        platform, device, name = c_void_p(), c_void_p(), ctypes.create_string_buffer(256)
        require(self.cl.clGetPlatformIDs(1, byref(platform), None))
        require(self.cl.clGetDeviceIDs(platform, c_uint64(ALL_DEVICES), 1, byref(device), None))
        require(self.cl.clGetDeviceInfo(device, DEVICE_NAME, c_size_t(len(name)), name, None))
        self.device = name.value.decode()
        self.context = c_void_p(self.cl.clCreateContext(None, 1, byref(device), None, None, None))
        self.queue = c_void_p(self.cl.clCreateCommandQueue(self.context, device, c_uint64(0), None))
        self.buffers: list[c_void_p] = []

    def takes(self, descriptor: Descriptor) -> bool:
        graph = as_graph(descriptor)
        kinds = [node["type"] for node in graph["nodes"]]
        return kinds in (["matmul"], ["transpose", "matmul"]) and graph["inputs"][0]["dtype"] == "f32"

    def upload(self, array: Any) -> c_void_p:
        flags, size, data = c_uint64(COPY_HOST_POINTER), c_size_t(array.nbytes), c_void_p(array.ctypes.data)
        self.buffers.append(c_void_p(self.cl.clCreateBuffer(self.context, flags, size, data, None)))
        return self.buffers[-1]

    def prepare(self, descriptor: Descriptor, arrays: list[Any]) -> Call:
        while self.buffers:
            self.cl.clReleaseMemObject(self.buffers.pop())
        a, b = arrays
        is_transposed = len(as_graph(descriptor)["nodes"]) == 2
        batch, k, n = math.prod(b.shape[:-2]), a.shape[-1], b.shape[-2 if is_transposed else -1]
        m = a.size // k // batch
        y = np.zeros((*a.shape[:-1], n), "float32")
        shape = [ROW_MAJOR, PLAIN, TRANSPOSED if is_transposed else PLAIN, *sizes(m, n, k)]
        # Each matrix is a buffer, an offset, the length of a row, and in a batch the step to the next matrix.
        first, second, result = (
            [self.upload(x), *sizes(0, x.shape[-1]), *sizes(x.size // batch)[: batch > 1]] for x in (a, b, y)
        )
        arguments = [*shape, c_float(1), *first, *second, c_float(0), *result]
        if batch > 1:
            routine = self.blast.CLBlastSgemmStridedBatched
            arguments += [c_size_t(batch), byref(self.queue), None]
        else:
            # Without a buffer for its padded copies, each call would allocate one.
            routine, room = self.blast.CLBlastSgemmWithTempBuffer, c_size_t()
            layouts = [*first[1:], *second[1:], *result[1:]]
            require(self.blast.CLBlastSGemmTempBufferSize(*shape, *layouts, byref(self.queue), byref(room)))
            arguments += [byref(self.queue), None, self.upload(np.zeros(room.value + 1, "uint8"))]

        def call() -> list[Any]:
            require(routine(*arguments))
            return [(result[0], y)]

        return call

    def wait(self, result: Any) -> None:
        require(self.cl.clFinish(self.queue))

    def to_numpy(self, output: Any) -> Any:
        buffer, y = output
        span = [*sizes(0, y.nbytes), c_void_p(y.ctypes.data)]
        require(self.cl.clEnqueueReadBuffer(self.queue, buffer, 1, *span, 0, None, None))
        return y
