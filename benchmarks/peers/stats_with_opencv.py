"""usage: stats_with_opencv.py FOLDER"""

import json
import sys

import cv2
import numpy as np

from common import inputs, on_all_cores


def sums(path):
    pixels = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
    mean, std = (one[:, 0] / 255 for one in cv2.meanStdDev(pixels))
    return np.array([np.ones(3), mean, std**2 + mean**2]) * pixels[..., 0].size


cv2.setNumThreads(1)
count, total, squares = sum(on_all_cores(sums, inputs(sys.argv[1])))
print(json.dumps(np.sqrt(squares / count - (total / count) ** 2).tolist()))
