import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from rpca_cli.core.errors import InputError
from rpca_cli.frames import InputOptions, open_frames, read_image, stills


def only(path, at_least=None):
    """The file's one frame, whose header must have told the same layout."""
    frames = open_frames([path])
    (ref,) = frames.refs
    observation = frames.reader.read(ref, at_least).observation
    assert frames.reader.usual == (observation.shape, observation.pixels.dtype)
    return observation


def error(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(float) - second).mean()


@pytest.fixture(params=["simplejpeg", "pillow"])
def either_jpeg_decoder(request, monkeypatch):
    if request.param == "pillow":
        monkeypatch.setattr(stills, "simplejpeg", None)


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.ppm", "a.tif", "a.webp"])
def test_lossless_colour_is_exact(put, colours, name):
    assert error(only(put(name, lossless=True)).pixels, colours) == 0


@pytest.mark.parametrize("compression", ["tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg"])
def test_compressed_tiff(put, colours, compression):
    assert error(only(put("a.tif", compression=compression)).pixels, colours) <= 2 * (compression == "jpeg")


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pnm"])
@pytest.mark.parametrize("colour", [False, True])
def test_sixteen_bits_are_kept(tmp_path, colours, name, colour):
    deep = (colours if colour else colours[..., 0]).astype(np.uint16) * 16 + 3
    cv2.imwrite(str(tmp_path / name), deep[..., ::-1] if colour else deep)
    pixels = only(tmp_path / name).pixels
    assert pixels.dtype == np.uint16
    assert error(pixels, deep) == 0


@pytest.mark.parametrize(
    "name, mode",
    [("a.jpg", "CMYK"), ("a.tif", "CMYK"), ("a.tif", "YCbCr"), ("a.tif", "LAB")]
    + [(name, "P") for name in ("a.png", "a.gif", "a.bmp", "a.tif")],
)
def test_other_colour_spaces_become_rgb(tmp_path, colours, name, mode):
    Image.fromarray(colours).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name)
    assert error(only(tmp_path / name).pixels, colours) < 5


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pbm", "a.bmp", "a.gif"])
def test_one_bit_is_black_and_white(put, colours, name):
    flags = colours[..., 0] > 100
    assert error(only(put(name, pixels=flags)).pixels, flags * 255) == 0


def test_planar_big_endian_and_inverted_tiff(tmp_path, colours):
    deep = colours.astype(np.uint16) * 200
    planar = {"photometric": "rgb", "planarconfig": "separate", "byteorder": ">"}
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(deep, 2, 0), **planar)
    tifffile.imwrite(tmp_path / "b.tif", 255 - colours[..., 0], photometric="miniswhite")
    assert error(only(tmp_path / "a.tif").pixels, deep) == 0
    assert error(only(tmp_path / "b.tif").pixels, colours[..., 0]) == 0


@pytest.mark.parametrize("white, shifts", [(255, (24, 4, 16)), (255, (16, 8, 0)), (1023, (20, 10, 0))])
def test_bmp_with_bit_fields(tmp_path, colours, white, shifts):
    levels = np.ceil(colours[::-1] * (white / 255)).astype("<u4")
    masks = (white << shift for shift in shifts)
    header = struct.pack("<2s8xIIiiHHI20x3I", b"BM", 66, 40, 32, 24, 1, 32, 3, *masks)
    (tmp_path / "a.bmp").write_bytes(header + (levels << shifts).sum(axis=2).astype("<u4").tobytes())
    assert error(only(tmp_path / "a.bmp").pixels, colours) < 0.05


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_frames_are_upright(put, colours, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    with Image.open(put("reference.png", exif=exif)) as reference:
        expected = np.asarray(ImageOps.exif_transpose(reference))
    assert error(only(put(name, exif=exif)).pixels, expected) < 4


def test_nan_and_transparency_are_missing(put, colours):
    gap = colours[..., 0] < 50
    kelvin = np.where(gap, np.nan, 280 + colours[..., 1] / 10).astype(np.float32)
    thermal = only(put("a.tif", pixels=kelvin))
    assert np.array_equal(thermal.missing, gap)
    assert np.array_equal(thermal.pixels[~gap], kelvin[~gap])
    assert thermal.pixels.min() >= 280
    for name in ("b.png", "b.tif"):
        cut_out = only(put(name, pixels=np.dstack([colours, ~gap * np.uint8(255)])))
        assert np.array_equal(cut_out.missing, gap)
        assert error(cut_out.pixels, colours) == 0
    keyed = only(put("c.png", pixels=colours[..., 0], transparency=8))
    assert np.array_equal(keyed.missing, colours[..., 0] == 8)
    assert only(put("d.png", pixels=np.dstack([colours, np.full(gap.shape, 255, np.uint8)]))).missing is None


@pytest.mark.parametrize("at_least, size", [((3, 4), (3, 4)), ((7, 4), (12, 16)), ((13, 1), (24, 32))])
def test_jpeg_is_decoded_no_larger_than_needed(put, either_jpeg_decoder, at_least, size):
    observation = only(put("a.jpg"), at_least)
    assert (observation.pixels.shape[:2], observation.shape) == (size, (24, 32, 3))


def test_mpo_is_one_still(tmp_path, colours):
    left, right = Image.fromarray(colours), Image.fromarray(255 - colours)
    left.save(tmp_path / "a.mpo", save_all=True, append_images=[right])
    assert error(only(tmp_path / "a.mpo").pixels, colours) < 3


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_content_counts_more_than_the_suffix(put, colours, kind):
    assert error(only(put("a.jpg", format=kind)).pixels, colours) == 0


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.bmp", "a.tif", "a.webp", "a.gif", "a.ppm"])
def test_a_cut_off_file_is_rejected(put, either_jpeg_decoder, name):
    path = put(name, pixels=np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8))
    path.write_bytes(path.read_bytes()[:-600])
    with pytest.raises(InputError, match=name):
        read_image(path)


@pytest.mark.skipif(stills.simplejpeg is None, reason="Pillow does not report this")
@pytest.mark.parametrize("tail", [b"\xff\xd9", bytes(600)], ids=["closed early", "reserved and never filled"])
def test_a_jpeg_with_part_of_its_data_is_rejected(put, tail):
    path = put("a.jpg", pixels=np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8))
    path.write_bytes(path.read_bytes()[:-600] + tail)
    with pytest.raises(InputError, match="cut off"):
        read_image(path)


def test_a_webcams_stray_bytes_are_forgiven_silently(put, colours, capfd):
    path = put("a.jpg")
    path.write_bytes(path.read_bytes().replace(b"\xff\xda", b"\1\2\3\xff\xda") + bytes(100))
    assert error(only(path).pixels, colours) < 3
    assert capfd.readouterr().err == ""


@pytest.mark.filterwarnings("ignore:::PIL.Image")
@pytest.mark.parametrize("side", [18_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(put, side):
    png, jpeg, tiff = put("a.png"), put("a.jpg"), put("a.tif")
    header = b"IHDR" + struct.pack(">II", side, side) + png.read_bytes()[24:29]
    png.write_bytes(
        png.read_bytes()[:12] + header + struct.pack(">I", zlib.crc32(header)) + png.read_bytes()[33:]
    )
    jpeg.write_bytes(
        jpeg.read_bytes().replace(struct.pack(">BHH", 8, 24, 32), struct.pack(">BHH", 8, side, side))
    )
    with tifffile.TiffFile(tiff, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(side)
    for path in (png, jpeg, tiff):
        with pytest.raises(InputError, match="300 megapixels"):
            open_frames([path])
        with pytest.raises(InputError, match="300 megapixels"):
            read_image(path)


@pytest.mark.parametrize("name, remedy", [("b.CR2", "export it as TIFF"), ("b.heic", "convert it to JPEG")])
def test_a_format_that_is_not_read_is_named_with_a_remedy(tmp_path, put, name, remedy):
    (tmp_path / name).write_bytes(b"II*\0 and so on")
    with pytest.raises(InputError, match=f"{name}.*{remedy}"):
        open_frames([tmp_path])
    put("a.png")
    frames = open_frames([tmp_path], InputOptions(every=2))
    assert remedy in frames.reader.read(frames.refs[1]).reason


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.jpg"])
def test_orientation_in_xmp(put, colours, either_jpeg_decoder, name):
    xmp = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", xmp)
    assert error(only(put(name, xmp=xmp, pnginfo=chunks)).pixels, np.rot90(colours, -1)) < 4


def test_orientation_in_a_chunk_after_a_pngs_pixels(put, colours):
    exif = Image.Exif()
    exif[0x0112] = 6
    path, chunk = put("a.png"), b"eXIf" + exif.tobytes()[6:]
    late = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    path.write_bytes(path.read_bytes()[:-12] + late + path.read_bytes()[-12:])
    assert error(only(path).pixels, np.rot90(colours, -1)) == 0


@pytest.mark.parametrize("colour", [False, True])
def test_pfm(tmp_path, colours, colour):
    floats = np.float32(colours if colour else colours[..., 0]) / 7
    cv2.imwrite(str(tmp_path / "a.pfm"), floats[..., ::-1] if colour else floats)
    assert error(only(tmp_path / "a.pfm").pixels, floats) == 0


def test_avif(put, colours):
    assert error(only(put("a.avif")).pixels, colours) < 4


def test_fax_tiff(put, colours):
    flags = colours[..., 0] > 100
    assert error(only(put("a.tif", pixels=flags, compression="group4")).pixels, flags * 255) == 0
