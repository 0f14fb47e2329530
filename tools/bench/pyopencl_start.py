"""Builds and launches cache_bench.py's sources through PyOpenCL's cache of binaries, and prints the time."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pyopencl as cl
from pyopencl.cache import create_built_program_from_source_cached


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    context = cl.Context([next(device for device in devices if device.name == job["device"])])
    queue = cl.CommandQueue(context)
    programs: dict[str, cl.Program] = {}
    start, launching = time.perf_counter(), 0.0
    for op in job["ops"]:
        if op["source"] not in programs:
            # On PoCL and NVIDIA, Program.build skips this cache and leaves it to the driver's, empty here.
            programs[op["source"]], _ = create_built_program_from_source_cached(
                context, op["source"], b"-cl-std=CL1.2 -w", cache_dir=job["cache"], include_path=[]
            )
        for launch in op["launches"]:
            kernel = cl.Kernel(programs[op["source"]], launch["kernel"])
            zero = np.uint32(0)
            arguments = [None, np.uint64(0)] * len(launch["buffers"]) + [zero] * launch["takes_aligned"]
            for index, value in enumerate(arguments + [None, zero, zero] * launch["reports_faults"]):
                kernel.set_arg(index, value)
            # The same launch without buffers that Kiln makes.
            local = launch["group_size"]
            launching -= time.perf_counter()
            cl.enqueue_nd_range_kernel(
                queue, kernel, (local * min(launch["groups"], 65535 // local + 1),), (local,)
            )
            queue.finish()
            launching += time.perf_counter()
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "seconds_without_launches": seconds - launching}))


if __name__ == "__main__":
    main()
