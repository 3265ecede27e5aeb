"""The former names of what reader.py and its neighbours hold."""

from rgbconv_cli.images.exif import DESCRIPTIVE_TAGS, known_orientation
from rgbconv_cli.images.exif import ORIENTATION as ORIENTATION_TAG
from rgbconv_cli.images.read.alpha import unpremultiply as straighten
from rgbconv_cli.images.read.library_logs import complaints_of
from rgbconv_cli.images.read.reader import SAVE_AGAIN, Check, several_in_a_row, unreadable
from rgbconv_cli.images.read.reader import FrameReader as Film
from rgbconv_cli.images.read.reader import single_frame as still

NO_DATA_TAG = 42113

__all__ = [
    "DESCRIPTIVE_TAGS",
    "NO_DATA_TAG",
    "ORIENTATION_TAG",
    "SAVE_AGAIN",
    "Check",
    "Film",
    "complaints_of",
    "known_orientation",
    "several_in_a_row",
    "still",
    "straighten",
    "unreadable",
]
