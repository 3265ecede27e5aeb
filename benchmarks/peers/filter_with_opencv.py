"""usage: filter_with_opencv.py INPUT FILTER OUTPUT_FOLDER EXTENSION"""

import sys

import cv2
import numpy as np

from common import on_all_cores, pictures

SETTINGS = {
    "jpg": [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444],
    "png": [
        *(cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP),
        *(cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_HUFFMAN_ONLY),
    ],
    "tiff": [cv2.IMWRITE_TIFF_COMPRESSION, cv2.IMWRITE_TIFF_COMPRESSION_NONE],
}
SHARPEN = np.float32([[0, -1, 0], [-1, 5, -1], [0, -1, 0]])
EDGE = {"borderType": cv2.BORDER_REPLICATE}


def filtered(pixels, name, sigma=0):
    if name == "sharpen":
        return cv2.filter2D(pixels, -1, SHARPEN, **EDGE)
    if name == "gaussian":
        return cv2.GaussianBlur(pixels, (0, 0), float(sigma), **EDGE)
    grey = np.float32(pixels) @ np.float32([0.114, 0.587, 0.299])
    smooth = cv2.GaussianBlur(grey, (0, 0), float(sigma), **EDGE)
    slopes = (cv2.Sobel(smooth, cv2.CV_32F, *order, **EDGE) for order in ((1, 0), (0, 1)))
    return cv2.normalize(cv2.magnitude(*slopes), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def one(job):
    source, words, target = job
    if source.endswith(".gif"):
        from PIL import Image  # OpenCV's own writer of animated PNG takes many times as long.

        _, film = cv2.imreadanimation(source)
        colours = (cv2.cvtColor(frame, cv2.COLOR_BGRA2RGB) for frame in film.frames)
        first, *rest = (Image.fromarray(filtered(frame, *words)) for frame in colours)
        timing = list(map(int, film.durations))
        first.save(target, save_all=True, append_images=rest, duration=timing, compress_level=1)
        return
    pixels = filtered(cv2.imread(source, cv2.IMREAD_UNCHANGED), *words)
    cv2.imwrite(target, pixels, SETTINGS.get(target.rpartition(".")[2], []))


def main(jobs):
    cv2.setNumThreads(1 if len(jobs) > 1 else -1)
    on_all_cores(one, jobs)


if __name__ == "__main__":
    main(pictures(*sys.argv[1:]))
