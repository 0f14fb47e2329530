#!/usr/bin/env python3
"""Times the pre-processing of `tools/examples/classify_frames.py` beside OpenCV's, on the CPU.

OpenCV converts the colours first, as its users do, or else last, as Kiln does. It needs opencv-python.
It prints a JSON row for each size of frame.
"""

import argparse
import json
import runpy
import statistics
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import kiln
import numpy as np
from models import times_in_turns

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples/classify_frames.py"))
CASES = [(480, 640, 224), (720, 1280, 320), (1080, 1920, 224), (1080, 1920, 640), (2160, 3840, 640)]


def with_opencv(frame: Any, side: int, converts_first: bool) -> Any:
    height, width = len(frame) * 2 // 3, frame.shape[1]
    inner = side, round(height * side / width)
    if converts_first:
        rgb = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), inner)
    else:
        chroma = cv2.resize(
            frame[height:].reshape(height // 2, -1, 2),
            (inner[0] // 2, inner[1] // 2),
            interpolation=cv2.INTER_NEAREST,
        )
        rgb = cv2.cvtColorTwoPlane(cv2.resize(frame[:height], inner), chroma, cv2.COLOR_YUV2RGB_NV12)
    top = (side - inner[1]) // 2
    image = np.zeros((1, 3, side, side), np.float32)
    for plane, colours, mean, deviation in zip(
        image[0], cv2.split(rgb), EXAMPLE["MEAN"].flat, EXAMPLE["DEVIATION"].flat, strict=True
    ):
        scale, shift = 1 / (255 * float(deviation)), -float(mean / deviation)
        cv2.addWeighted(colours, scale, colours, 0, shift, plane[top : top + inner[1]], cv2.CV_32F)
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    threads = parser.parse_args().threads
    cv2.setNumThreads(threads)
    kiln.set_default_runtime(kiln.Runtime("cpu", threads=threads))
    for height, width, side in CASES:
        # A smooth picture hides that the three round and subsample at different steps.
        blots = np.random.default_rng(0).integers(90, 160, (9, 8), np.uint8)
        frame = cv2.resize(blots, (width, height * 3 // 2))
        calls = [partial(EXAMPLE["letterbox"], frame, (side, side))]
        calls += [partial(with_opencv, frame, side, converts_first) for converts_first in (True, False)]
        for call in calls[1:]:
            np.testing.assert_allclose(calls[0](), call(), atol=0.2)
        times = map(statistics.median, times_in_turns(calls))
        row = dict(zip(["ms", "opencv_ms", "colours_last_ms"], times, strict=True))
        print(json.dumps({"case": f"{width} × {height} to {side}"} | row), flush=True)


if __name__ == "__main__":
    main()
