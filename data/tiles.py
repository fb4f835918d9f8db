"""A lossless image codec that can decode a crop alone.

An image is cut into 64×64 tiles, and each becomes one zstd frame. docs/datasets.md specifies the bytes.
"""

import struct
from itertools import pairwise

import numpy as np
import zstandard

from unmurk.images.arrays import Pixels

TILE = 64
Window = tuple[slice, slice]
"""Rows and columns, each with an explicit start and stop inside the image."""

_HEADER = struct.Struct("<III")  # height, width, bytes a sample


def encode_tiles(image: Pixels) -> bytes:
    """Encode HWC RGB pixels, uint8 or uint16."""
    height, width, _ = image.shape
    planes = np.pad(image.transpose(2, 0, 1), ((0, 0), (0, -height % TILE), (0, 0)), mode="edge")
    planes = np.pad(planes, ((0, 0), (0, 0), (0, -width % TILE)))
    planes[::2] -= planes[1]  # red and blue mostly follow green
    if image.dtype == np.uint16:
        planes = np.concatenate([planes, planes >> 8]).astype(np.uint8)
    # tile row, tile column, plane, row, column
    tiles = planes.reshape(len(planes), -1, TILE, planes.shape[2] // TILE, TILE).transpose(1, 3, 0, 2, 4)
    differences = tiles.copy()
    differences[..., 1:, :] -= tiles[..., :-1, :]
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    frames = [compressor.compress(tile.data) for tile in differences.reshape(-1, len(planes) * TILE * TILE)]
    offsets = np.cumsum([0, *map(len, frames)], dtype="<u4")
    return b"".join([_HEADER.pack(height, width, image.itemsize), offsets.tobytes(), *frames])


def decode_tiles(content: bytes | memoryview, window: Window) -> Pixels:
    """The HWC pixels of `window`. Only the bytes of the tiles under it are touched."""
    height, width, depth = _HEADER.unpack_from(content)
    across = -(-width // TILE)
    offsets = np.frombuffer(content, "<u4", -(-height // TILE) * across + 1, _HEADER.size)
    frames = memoryview(content)[_HEADER.size + offsets.nbytes :]
    rows, columns = (range(span.start // TILE, -(-span.stop // TILE)) for span in window)

    tiles = np.empty((len(rows), len(columns), 3 * depth, TILE, TILE), np.uint8)
    decompressor = zstandard.ZstdDecompressor()
    for row, strip in zip(rows, tiles, strict=True):
        neighbours = frames[offsets[row * across + columns.start] : offsets[row * across + columns.stop]]
        if decompressor.stream_reader(neighbours, read_across_frames=True).readinto(strip) != strip.nbytes:
            raise zstandard.ZstdError("a tile is cut short")

    # With the row within the tile as the first axis, each sum runs over contiguous memory.
    lines = np.ascontiguousarray(tiles.transpose(3, 2, 0, 1, 4))
    for above, line in pairwise(lines):
        line += above
    planes = lines.transpose(1, 2, 0, 3, 4).reshape(3 * depth, len(rows) * TILE, len(columns) * TILE)
    if depth == 2:
        planes = planes[3:].astype(np.uint16) << 8 | planes[:3]
    planes[0] += planes[1]
    planes[2] += planes[1]
    top, left = rows.start * TILE, columns.start * TILE
    crop = planes[:, window[0].start - top : window[0].stop - top, window[1].start - left : window[1].stop - left]
    return crop.transpose(1, 2, 0)
