"""What the peer scripts share: arguments, threads, and OpenCV's fastest PNG setting.

usage: SCRIPT INPUT WEIGHTS STRIDE OUTPUT_FOLDER    (INPUT is a photo or a folder)
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

CORES = os.cpu_count()


def arguments():
    source, weights, stride, folder = sys.argv[1:]
    os.makedirs(folder, exist_ok=True)
    return inputs(source), weights, int(stride), folder


def inputs(source):
    if not os.path.isdir(source):
        return [source]
    return [os.path.join(source, name) for name in sorted(os.listdir(source))]


def pictures(source, words, folder, extension):
    """For the scripts that filter pictures: each one's source, filter and target."""
    return [
        (path, words.split(":"), os.path.join(folder, f"{os.path.basename(path)}.{extension}"))
        for path in inputs(source)
    ]


def on_all_cores(work, items):
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(work, items))


def name(folder, photo, index):
    return os.path.join(folder, f"{os.path.basename(photo)}.{index:03}.png")


def save_map(path, values):
    import cv2

    pixels = cv2.normalize(values, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    fast = [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP]
    cv2.imwrite(
        path, pixels, [*fast, cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_HUFFMAN_ONLY]
    )


def run(convolve, photos, folder):
    """For peers that make all the maps in one call: encode them, or the photos, in parallel."""
    import cv2

    def one(photo):
        maps = convolve(cv2.imread(photo, cv2.IMREAD_COLOR_RGB))
        spread = on_all_cores if len(photos) == 1 else lambda work, items: list(map(work, items))
        spread(lambda index: save_map(name(folder, photo, index), maps[index]), range(len(maps)))

    on_all_cores(one, photos)
