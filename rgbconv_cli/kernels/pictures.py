"""A picture as a kernel, such as a measured blur. Its stored values are the weights."""

import numpy as np

from rgbconv_cli.engine.maps import Floats
from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.read.frames import open_frames
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.kernels.fields import as_weights
from rgbconv_cli.options.image import Reading
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.words import counted


def picture_weights(data: bytes) -> Floats:
    """Read a picture file as 2-D weights if it is grey, and else as a slice for each channel."""
    with open_frames(Source("the picture", data), Reading()) as frames:
        if frames.length > 1:
            raise UsageError(f"it has {counted(frames.length, 'frame')}", "Save only one of them.")
        picture = frames.picture(0, _check_size)
    planes = picture.pixels.transpose(2, 0, 1)
    if picture.has_alpha:
        if (planes[-1] != (picture.white or 1)).any():
            raise UsageError(
                "it has transparent pixels, and it is not clear what their weights are",
                "Save it on a black background.",
            )
        planes = planes[:-1]
    if (planes == planes[0]).all():  # Many programs save grey as three equal channels.
        planes = planes[0]
    if picture.white and picture.stored_white:  # The decoder has widened the values to 8 bits.
        planes = np.rint(planes * (picture.stored_white / picture.white))
    return as_weights(np.ascontiguousarray(planes), "the picture")


def _check_size(shape: Shape) -> None:
    limits.check("its longer side", max(shape[1:]), limits.WINDOW_SIDE, "Crop it.")
