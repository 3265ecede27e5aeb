"""The scripts that a user would write for some further jobs. Each imports only what it needs.

usage: small_scripts.py JOB ARGUMENT...
"""

import os
import sys

SOBEL = [[1, 0, -1], [2, 0, -2], [1, 0, -1]]


def matrix():
    import numpy as np

    windows = np.lib.stride_tricks.sliding_window_view(np.arange(9).reshape(3, 3), (2, 2))
    print((windows * [[0, 1], [2, 3]]).sum((2, 3)))


def _sobel(source, depth):
    import cv2
    import numpy as np

    pixels = cv2.imread(source, cv2.IMREAD_GRAYSCALE)
    return cv2.filter2D(pixels, depth, np.float32(SOBEL))[1:-1, 1:-1]


def text(source, target):
    import cv2
    import numpy as np

    np.savetxt(target, _sobel(source, cv2.CV_32F) / 255, "%.9g", ",")


def integers(source, target):
    import cv2

    _sobel(source, cv2.CV_16S).tofile(target)


def hexadecimal(source, target):
    import cv2
    import numpy as np

    np.savetxt(target, _sobel(source, cv2.CV_16S).view(np.uint16).ravel(), "%04x")


def transposed(source, weights, target):
    import cv2
    import numpy as np
    import torch

    x = torch.from_numpy(cv2.imread(source, cv2.IMREAD_COLOR_RGB)).permute(2, 0, 1) / 255
    bank = torch.from_numpy(np.load(weights)).transpose(0, 1)
    np.save(target, torch.conv_transpose2d(x, bank, stride=2).numpy())


def layers():
    import torchinfo
    from torch import nn

    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(1800, 10))
    print(torchinfo.summary(model, (1, 3, 32, 32), verbose=0).total_params)


def module(folder, target):
    import numpy as np
    import torch
    import torchvision
    from PIL import Image

    torch.manual_seed(0)
    model = torchvision.models.resnet18().eval()
    for name in sorted(os.listdir(folder)):
        image = Image.open(os.path.join(folder, name)).resize((224, 224))
        x = torch.from_numpy(np.array(image)).permute(2, 0, 1)[None] / 255
        with torch.inference_mode():
            np.save(os.path.join(target, name), model(x)[0].numpy())


def stack(source, target):
    import cv2
    import numpy as np
    import tifffile

    planes = tifffile.imread(source)
    blurred = [
        cv2.GaussianBlur(plane, (17, 17), 2, borderType=cv2.BORDER_REPLICATE)
        for plane in planes.reshape(-1, *planes.shape[-2:])
    ]
    result = np.reshape(blurred, planes.shape)
    tifffile.imwrite(target, result, imagej=True, metadata={"axes": "TCYX"})


def guesses(source, dump):
    """Try 32 usual ways to make an input tensor, and print the nearest."""
    import cv2
    import numpy as np
    from PIL import Image

    observed, image = np.load(dump), Image.open(source)
    resized = {
        "bilinear": image.resize((224, 224), Image.Resampling.BILINEAR),
        "bicubic": image.resize((224, 224), Image.Resampling.BICUBIC),
        "opencv-linear": cv2.resize(np.asarray(image), (224, 224)),
        "opencv-area": cv2.resize(np.asarray(image), (224, 224), interpolation=cv2.INTER_AREA),
    }
    scalings = [(0, 1), (0, 255), (127.5, 127.5), ([123.675, 116.28, 103.53], [58.4, 57.1, 57.4])]
    errors = {}
    for method, pixels in resized.items():
        for order, step in (("rgb", 1), ("bgr", -1)):
            for mean, std in scalings:
                tensor = (np.float32(pixels)[..., ::step] - mean) / std
                errors[f"{method} {order} {mean} {std}"] = abs(tensor - observed).max()
    print(min(errors, key=errors.get))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
