"""usage: classify_with_onnxruntime.py FOLDER MODEL"""

import json
import sys

import numpy as np
import onnxruntime
from PIL import Image

from common import inputs, on_all_cores

BATCH = 16
photos, session = inputs(sys.argv[1]), onnxruntime.InferenceSession(sys.argv[2])


def prepared(path):
    pixels = np.float32(Image.open(path).convert("RGB").resize((224, 224)))
    return pixels.transpose(2, 0, 1) / 255


for start in range(0, len(photos), BATCH):
    batch = np.stack(on_all_cores(prepared, photos[start : start + BATCH]))
    for path, logits in zip(photos[start:], session.run(None, {"x": batch})[0], strict=False):
        print(json.dumps({"input": path, "values": logits.tolist()}))
