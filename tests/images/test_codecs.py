import struct
import zlib
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from unmurk import UnmurkError
from unmurk.images import Photo, decode_photo, decode_rgb, read_photo, read_rgb, write_image, write_photo
from unmurk.images.encoding import encode_photo
from unmurk.images.photo import Metadata

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ORIENTATION, ARTIST = 274, 315


def noise(channels=3, dtype=np.uint8, size=(9, 14)):
    shape = size if channels == 1 else (*size, channels)
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max + 1, shape, dtype)


def saved(image, name, **options):
    file = BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, name, **options)
    return file.getvalue()


def exif_with(tags):
    exif = Image.Exif()
    exif.update(tags)
    return exif


def tiff(pixels, **options):
    file = BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


LOSSLESS = [
    *[(".png", channels, dtype) for channels in (1, 2, 3, 4) for dtype in (np.uint8, np.uint16)],
    *[(".TIF", channels, dtype) for channels in (1, 2, 3, 4) for dtype in (np.uint8, np.uint16)],
    *[(".webp", channels, np.uint8) for channels in (3, 4)],
    *[(".bmp", channels, np.uint8) for channels in (1, 3, 4)],
]


@pytest.mark.parametrize(("suffix", "channels", "dtype"), LOSSLESS)
def test_lossless_formats_return_every_bit(tmp_path, suffix, channels, dtype):
    pixels, path = noise(channels, dtype), tmp_path / f"été 1.5{suffix}"
    write_image(path, pixels)
    np.testing.assert_array_equal(read_photo(path).pixels, pixels, strict=True)
    rgb = pixels[:, :, :3] if channels >= 3 else np.dstack([np.atleast_3d(pixels)[:, :, 0]] * 3)
    np.testing.assert_array_equal(read_rgb(path), rgb, strict=True)
    assert read_rgb(path).flags.writeable and read_rgb(path).flags.c_contiguous


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_pillow_reads_our_png(tmp_path, channels):
    write_image(tmp_path / "a.png", noise(channels))
    np.testing.assert_array_equal(Image.open(tmp_path / "a.png"), noise(channels))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_orientation_matches_pillow(name, orientation):
    content = saved(noise(), name, exif=exif_with({ORIENTATION: orientation}))
    photo = decode_photo(content, "a")
    expected = np.array(ImageOps.exif_transpose(Image.open(BytesIO(content))))
    assert photo.pixels.shape == ((14, 9, 3) if orientation > 4 else (9, 14, 3))
    np.testing.assert_allclose(photo.pixels, expected, atol=2 if name == "JPEG" else 0)
    assert Image.open(BytesIO(encode_photo(photo, Path("a")))).getexif().get(ORIENTATION, 1) == 1


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("channels", [2, 3, 4])
def test_turned_16_bit_tiff(channels, byteorder, planar):
    pixels = noise(channels, np.uint16)
    content = tiff(
        pixels.transpose(2, 0, 1) if planar else pixels,
        photometric="rgb" if channels > 2 else "minisblack",
        planarconfig="separate" if planar else "contig",
        extrasamples=None if channels == 3 else ["unassalpha"],
        byteorder=byteorder,
        extratags=[(ORIENTATION, "H", 1, 6)],
    )
    np.testing.assert_array_equal(decode_photo(content, "a").pixels, np.rot90(pixels, -1), strict=True)


def test_16_bit_tiff_with_lzw():
    pixels = noise(3, np.uint16)
    np.testing.assert_array_equal(decode_rgb(cv2.imencode(".tif", pixels[:, :, ::-1])[1].tobytes(), "a"), pixels)


def test_premultiplied_alpha_is_undone():
    content = tiff(
        np.full((2, 2, 4), [4000, 8000, 0, 13107], np.uint16), photometric="rgb", extrasamples=["assocalpha"]
    )
    assert decode_photo(content, "a").pixels[0, 0].tolist() == [20000, 40000, 0, 13107]


def test_palette_transparency_bilevel_and_cmyk():
    palette = Image.fromarray(noise()).quantize(8)
    content = saved(palette, "PNG", transparency=0)
    np.testing.assert_array_equal(decode_photo(content, "a").pixels, Image.open(BytesIO(content)).convert("RGBA"))
    assert set(np.unique(decode_rgb(saved(noise(1) > 128, "PNG"), "a"))) == {0, 255}
    red = saved(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG")
    np.testing.assert_allclose(decode_rgb(red, "a")[0, 0], [255, 0, 0], atol=2)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".tiff", ".heic", ".avif"])
def test_profile_and_exif_are_kept(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_photo(path, Photo(noise(), PROFILE, Metadata(exif_with({ARTIST: "camera 7"}).tobytes()[6:])))
    photo = read_photo(path)
    assert photo.icc_profile == PROFILE
    assert b"camera 7" in photo.metadata.exif


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_heic_keeps_its_depth(tmp_path, dtype):
    white = np.iinfo(dtype).max
    pixels = (np.linspace(0, 1, 64)[None, :, None] * np.ones((48, 1, 1)) * [white, white / 2, 0]).astype(dtype)
    write_image(tmp_path / "a.heic", pixels)
    decoded = read_rgb(tmp_path / "a.heic")
    assert decoded.dtype == dtype
    np.testing.assert_allclose(decoded / white, pixels / white, atol=0.02)


def test_turned_heic(tmp_path):
    import pillow_heif

    pixels = np.zeros((32, 64, 3), np.uint8)
    pixels[:, :32] = 255
    exif = exif_with({ORIENTATION: 6}).tobytes()
    pillow_heif.encode("RGB", (64, 32), pixels.tobytes(), tmp_path / "a.heic", exif=exif)
    np.testing.assert_allclose(read_rgb(tmp_path / "a.heic"), np.rot90(pixels, -1), atol=16)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.98])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", ["JPEG", "PNG", "WEBP", "TIFF", "BMP"])
def test_truncated_files_are_named(name, channels, share, capfd):
    content = saved(noise(channels, size=(64, 64)), name)
    with pytest.raises(UnmurkError, match=r"Cannot read cut\.img"):
        decode_rgb(content[: int(len(content) * share)], "cut.img")
    assert not capfd.readouterr().err


@pytest.mark.parametrize("missing", [20, 5000])
def test_truncated_tiff_whose_tags_come_last(missing):
    content = cv2.imencode(".tif", noise(size=(64, 64)))[1].tobytes()
    with pytest.raises(UnmurkError, match="truncated"):
        decode_rgb(content[:-missing], "a")


def test_bytes_after_a_jpeg_and_damaged_exif_do_no_harm():
    expected = decode_rgb(saved(noise(), "JPEG"), "a")
    np.testing.assert_array_equal(decode_rgb(saved(noise(), "JPEG") + b"a motion photo's video", "a"), expected)
    np.testing.assert_array_equal(decode_rgb(saved(noise(), "JPEG", exif=b"Exif\0\0rubbish!"), "a"), expected)
    np.testing.assert_array_equal(decode_rgb(saved(noise(), "PNG", exif=b"Exif\0\0rubbish!"), "a"), noise())


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 1_000_000])
def test_absurd_size_is_refused_from_the_header(side):
    content = saved(noise(), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    with pytest.raises(UnmurkError, match=r"bomb\.png.*250 megapixels"):
        decode_rgb(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:], "bomb.png")


@pytest.mark.parametrize(("dtype", "message"), [(np.float32, "from 7 to 7"), (np.int32, "8 or 16 bits")])
def test_samples_with_no_known_white_are_refused(dtype, message):
    with pytest.raises(UnmurkError, match=message):
        decode_rgb(tiff(np.full((4, 5), 7, dtype)), "a")


def test_pages_count_and_thumbnails_do_not():
    def pages(second_kind):
        file = BytesIO()
        with tifffile.TiffWriter(file) as writer:
            writer.write(noise())
            writer.write(noise(size=(5, 7)), subfiletype=second_kind)
        return decode_photo(file.getvalue(), "a")

    assert (pages(0).frames, pages(1).frames) == (2, 1)
    np.testing.assert_array_equal(pages(1).pixels, noise())


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"old")
    with pytest.raises(UnmurkError, match=r"a\.jpg.*transparency"):
        write_image(tmp_path / "a.jpg", noise(4))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
