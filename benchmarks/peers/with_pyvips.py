import json

import pyvips

from common import arguments, name, on_all_cores

photos, weights, stride, folder = arguments()
with open(weights.replace(".npy", ".json")) as file:
    bank = json.load(file)
half = len(bank[0][0]) // 2


def write(job):
    photo, image, index = job
    padded = image.embed(half, half, image.width + 2 * half, image.height + 2 * half)
    red, green, blue = (
        padded[channel].conv(pyvips.Image.new_from_array(rows), precision="float")
        for channel, rows in enumerate(bank[index])
    )
    total = (red + green + blue).crop(half, half, image.width, image.height)
    total = (total.subsample(stride, stride) if stride > 1 else total).copy_memory()
    total.scaleimage().pngsave(name(folder, photo, index), compression=1, filter="up", strip=True)


def jobs():
    for photo in photos:
        image = pyvips.Image.new_from_file(photo)
        yield from ((photo, image, index) for index in range(len(bank)))


on_all_cores(write, jobs())
