"""Finding, reading and writing image files: one decoder for datasets, scoring and restoring."""

from unmurk.images.arrays import to_array, to_tensor
from unmurk.images.decoding import MAX_PIXELS, decode_photo, decode_rgb, read_photo, read_rgb
from unmurk.images.encoding import write_image, write_photo
from unmurk.images.finding import IMAGE_SUFFIXES, find_images
from unmurk.images.photo import Photo

__all__ = [
    "IMAGE_SUFFIXES",
    "MAX_PIXELS",
    "Photo",
    "decode_photo",
    "decode_rgb",
    "find_images",
    "read_photo",
    "read_rgb",
    "to_array",
    "to_tensor",
    "write_image",
    "write_photo",
]
