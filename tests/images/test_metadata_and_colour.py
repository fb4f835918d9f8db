import struct
from io import BytesIO
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, IptcImagePlugin, PngImagePlugin

from unmurk import UnmurkError
from unmurk.cli import main
from unmurk.images import decode_photo, decode_rgb, read_photo
from unmurk.images.encoding import encode_photo

Tag = ExifTags.Base
PIXELS = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)
XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="r"><rdf:Description xmlns:xmp="x" xmlns:exif="e" '
    b'xmlns:hdrgm="h" xmlns:photoshop="p" xmp:Rating="4" exif:GPSLatitude="52,30N" hdrgm:Version="1.0">'
    b"<photoshop:City>Berlin</photoshop:City><xmp:Thumbnails>old</xmp:Thumbnails></rdf:Description></rdf:RDF></x:xmpmeta>"
)


def saved(name, pixels=PIXELS, **options):
    Image.fromarray(pixels).save(file := BytesIO(), name, **options)
    return file.getvalue()


def again(content, suffix=None):
    """The bytes of the same pixels saved anew, and what was named as lost."""
    photo, lost = decode_photo(content, "a"), []
    if suffix:
        photo = type(photo)(**vars(photo) | {"format": None})
    return encode_photo(photo, Path(f"a{suffix}"), lost.append), lost


def camera_jpeg():
    exif = Image.Exif()
    exif.update({Tag.Orientation: 6, Tag.Copyright: "the archive", ExifTags.IFD.GPSInfo: {2: (52.0, 30.0, 0.0)}})
    exif[ExifTags.IFD.Exif] = {Tag.MakerNote: b"lens at a fixed offset"}
    caption = b"\x1c\2\x78\0\4pier"
    resource = b"Photoshop 3.0\0" + b"8BIM\4\4\0\0" + struct.pack(">I", len(caption)) + caption + b"\0"
    iptc = b"\xff\xed" + struct.pack(">H", len(resource) + 2) + resource
    return saved("JPEG", exif=exif.tobytes() + saved("JPEG", PIXELS[:8, :8]), xmp=XMP, extra=iptc, dpi=(300, 300))


def test_a_jpeg_keeps_what_an_editor_keeps_and_nothing_of_the_old_picture():
    before, (content, lost) = Image.open(BytesIO(camera_jpeg())), again(camera_jpeg())
    after = Image.open(BytesIO(content))
    assert not lost and after.size == (32, 48) and after.info["dpi"] == (300, 300)
    assert after.getexif()[Tag.Orientation] == 1 and after.getexif()[Tag.Copyright] == "the archive"
    assert after.info["exif"].index(b"lens at") == before.info["exif"].index(b"lens at")
    assert IptcImagePlugin.getiptcinfo(after) == {(2, 120): b"pier"}
    assert b'Rating="4"' in after.info["xmp"] and b"hdrgm:Version" not in after.info["xmp"]
    assert b"\xff\xd8" not in after.info["exif"] and b"old" not in after.info["xmp"]


@pytest.mark.parametrize(
    ("suffix", "named"),
    [(".png", ["IPTC"]), (".webp", ["IPTC"]), (".avif", ["IPTC"]), (".tif", ["the camera's settings and location"])],
)
def test_another_format_keeps_what_it_can_and_names_the_rest(suffix, named):
    content, lost = again(camera_jpeg(), suffix)
    image = Image.open(BytesIO(content))
    assert lost == named and image.size == (32, 48)
    assert image.getexif()[Tag.Copyright] == "the archive" and b'Rating="4"' in image.info["xmp"]


def test_pictures_for_sharing_and_stripped_results_have_no_place(tmp_path, capsys):
    (tmp_path / "a.jpg").write_bytes(camera_jpeg())

    def restore(flag, name):
        assert main(["restore", str(tmp_path / "a.jpg"), "-o", str(tmp_path / flag), "--model", "dehaze", flag]) == 0
        image = Image.open(tmp_path / flag / name)
        return image, bool(image.getexif().get_ifd(ExifTags.IFD.GPSInfo)), (tmp_path / flag / name).read_bytes()

    assert restore("--side-by-side", "a.jpg")[1]
    for flag, name in [("--side-by-side", "a.side-by-side.jpg"), ("--strip-location", "a.jpg")]:
        image, has_gps, content = restore(flag, name)
        assert not has_gps and b"Berlin" not in content and b"52,30N" not in content
    assert image.getexif()[Tag.Copyright] == "the archive" and "maker notes" in capsys.readouterr().err


def test_a_gain_map_is_dropped_and_named():
    content, lost = again(saved("MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))]))
    assert lost == ["a gain map or second picture"] and b"MPF" not in content


def test_a_jpeg_with_data_missing_is_refused_and_one_with_stray_bytes_is_not():
    content = saved("JPEG", quality=95)
    with pytest.raises(UnmurkError, match=r"a\.jpg.*missing"):
        decode_rgb(content[:-900] + content[-2:], "a.jpg")
    padded = content.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)
    np.testing.assert_array_equal(decode_rgb(padded, "a"), Image.open(BytesIO(content)))


def png_with(*chunks):
    content, file = saved("PNG"), BytesIO()
    for kind, data in chunks:
        PngImagePlugin.putchunk(file, kind, data)
    return content[:-12] + file.getvalue() + content[-12:], file.getvalue()


def test_png_chunks_are_kept_and_heeded_even_after_the_pixels():
    content, chunks = png_with((b"cICP", bytes([9, 16, 0, 1])), (b"tEXt", b"Author\0the archive"))
    assert chunks in again(content)[0]
    with pytest.raises(UnmurkError, match="HDR"):
        again(content, ".jpg")
    exif = Image.Exif()
    exif[Tag.Orientation] = 6
    np.testing.assert_array_equal(decode_rgb(png_with((b"eXIf", exif.tobytes()[6:]))[0], "a"), np.rot90(PIXELS, -1))


def test_display_p3_stays_display_p3():
    tags = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6, "full_range_flag": 1}
    pillow_heif.encode("RGB", (48, 32), PIXELS.tobytes(), file := BytesIO(), **tags)
    assert pillow_heif.open_heif(BytesIO(again(file.getvalue())[0])).info["nclx_profile"].items() >= tags.items()
    profile = BytesIO(Image.open(BytesIO(again(file.getvalue(), ".jpg")[0])).info["icc_profile"])
    shown = ImageCms.profileToProfile(Image.new("RGB", (1, 1), (234, 51, 35)), profile, ImageCms.createProfile("sRGB"))
    np.testing.assert_allclose(shown.getpixel((0, 0)), (255, 0, 0), atol=4)  # sRGB's red, as CSS Color 4 gives it in P3


def test_a_heic_with_a_second_view_gives_its_first():
    file = pillow_heif.from_bytes("RGB", (48, 32), PIXELS.tobytes())
    file.add_frombytes("RGB", (16, 16), bytes(768))
    file.save(content := BytesIO())
    photo = decode_photo(content.getvalue(), "a")
    assert (photo.frames, photo.pixels.shape, photo.lost) == (1, (32, 48, 3), ("a gain map or second picture",))


def test_deep_avif_keeps_its_depth_and_colour_tags():
    ramp = np.tile(np.arange(0, 1024, 16, np.uint16)[None, :, None], (16, 1, 3))
    content = bytes(imagecodecs.avif_encode(ramp, 98, bitspersample=10, primaries=9, transfer=16, matrix=9))
    photo = decode_photo(again(content)[0], "a")
    assert photo.cicp == (9, 16)
    np.testing.assert_allclose(photo.pixels / 65535, ramp / 1023, atol=0.005)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u2", {"compression": "lzw", "planarconfig": "separate"}),
        ("u1", {"compression": "zstd"}),
        ("f4", {"resolution": (240, 240), "resolutionunit": "inch"}),
    ],
)
def test_tiffs_behind_a_thumbnail_come_back_at_their_depth(dtype, options):
    pixels = (PIXELS / 255 if dtype == "f4" else PIXELS).astype(dtype)
    with tifffile.TiffWriter(file := BytesIO()) as writer:
        writer.write(PIXELS[:4, :6], subfiletype=1)
        writer.write(np.moveaxis(pixels, 2, 0) if "planarconfig" in options else pixels, photometric="rgb", **options)
    page = tifffile.TiffFile(BytesIO(again(file.getvalue())[0])).pages.first
    np.testing.assert_array_equal(page.asarray(), pixels, strict=True)
    assert page.resolution == options.get("resolution", (1, 1))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_white_is_zero(dtype):
    tifffile.imwrite(file := BytesIO(), np.full((4, 4), 10, dtype), photometric="miniswhite")
    assert (decode_rgb(file.getvalue(), "a") == np.iinfo(dtype).max - 10).all()


def test_raw_is_developed_and_no_picture_in_a_folder_is_passed_over(tmp_path, capsys):
    (folder := tmp_path / "in").mkdir()
    mosaic = np.tile(np.array([[30000, 3000], [3000, 3000]], np.uint16), (32, 48))
    with tifffile.TiffWriter(folder / "a.dng") as writer:
        writer.write(PIXELS[:16, :24], subfiletype=1, subifds=1, extratags=[(50706, 1, 4, b"\1\4\0\0")])
        writer.write(mosaic, photometric="cfa", extratags=[(33421, 3, 2, (2, 2)), (33422, 1, 4, b"\0\1\1\2")])
    (folder / "b.avif").write_bytes(saved("AVIF"))
    (folder / "c.jp2").write_bytes(saved("JPEG2000"))
    assert main(["restore", str(folder), "-o", str(tmp_path / "out"), "--model", "dehaze", "--strength", "0"]) == 1
    summary, errors = capsys.readouterr()
    assert "2 restored, 1 failed" in summary and "c.jp2" in errors
    developed = read_photo(tmp_path / "out/a.dng.tif").pixels
    assert (developed.shape, developed.dtype) == ((64, 96, 3), np.uint16) and developed[30, 40].argmax() == 0
