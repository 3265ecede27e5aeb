"""usage: filter_with_pyvips.py INPUT FILTER OUTPUT_FOLDER EXTENSION"""

import sys

import pyvips

from common import on_all_cores, pictures

SETTINGS = {
    "jpg": {"Q": 95, "subsample_mode": "off"},
    "png": {"compression": 1, "filter": "up"},
    "webp": {"lossless": True, "effort": 0, "Q": 1},
}


def blurred(image, sigma, precision="integer"):
    return image.gaussblur(float(sigma), min_ampl=0.005, precision=precision)


def filtered(image, name, *numbers):
    precision = "integer" if image.format == "uchar" else "float"
    if name == "sharpen":
        mask = pyvips.Image.new_from_array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]])
        return image.conv(mask, precision="integer")
    if name == "linear":
        light = blurred(image.colourspace("scrgb"), *numbers, "float")
        return light.colourspace("srgb")
    if image.hasalpha():
        return blurred(image.premultiply(), *numbers, "float").unpremultiply().cast(image.format)
    return blurred(image, *numbers, precision)


def one(job):
    source, words, target = job
    image = filtered(pyvips.Image.new_from_file(source, access="sequential"), *words)
    image.write_to_file(target, **SETTINGS.get(target.rpartition(".")[2], {}))


def main(jobs):
    on_all_cores(one, jobs)


if __name__ == "__main__":
    main(pictures(*sys.argv[1:]))
