"""Pictures and video as tools write them."""

import errno
import resource
import struct
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from av.stream import Disposition
from PIL import Image, ImageOps

from vantage.errors import InputError
from vantage.media import images
from vantage.media.images import IMAGE_SUFFIXES, UNREAD_SUFFIXES, image_size, passed_over, read_image, verify_image
from vantage.media.video import VIDEO_SUFFIXES, DamagedVideoError, describe, read_frames, writing_video

RAMP = np.tile(np.arange(256), (40, 1))  # what each deep picture below must come out as
KELVIN, CELSIUS = (28800 + 8 * RAMP).astype(np.uint16), (15 + RAMP / 8).astype(np.float32)
COLOUR = np.dstack([RAMP, RAMP // 2, 255 - RAMP // 4])


def test_unread_pictures_and_videos_are_counted_but_not_their_sidecars():
    Path("card/more").mkdir(parents=True)
    for name in ("a.jpg", "a.SRT", "a.LRF", "a.txt", "a.json", "a.mpg", "._a.dng"):
        Path("card", name).touch()
    assert passed_over(Path("card")) is None
    for name in ("a.DNG", "more/b.dng", "c.HEIC"):
        Path("card", name).touch()
    assert "(2 .dng, 1 .heic)" in passed_over(Path("card"))
    assert not UNREAD_SUFFIXES & (IMAGE_SUFFIXES | VIDEO_SUFFIXES)


@pytest.mark.parametrize("suffix", sorted(IMAGE_SUFFIXES))
def test_a_drawing_can_be_saved_and_read_under_every_suffix(suffix):
    Image.new("RGB", (16, 8), (200, 100, 50)).save(f"a{suffix}", quality=92, compress_level=1)
    assert np.abs(read_image(f"a{suffix}") - np.array([200, 100, 50])).max() <= 2


def write_tiff(values, tags=(), planar=False):
    """Uncompressed, in layouts that Pillow does not write."""
    height, width, bands = (values := np.atleast_3d(values)).shape
    planes = bands if planar else 1
    data, size = (values.transpose(2, 0, 1) if planar else values).tobytes(), values.nbytes // planes
    tags = {256: [width], 257: [height], 258: [8 * values.itemsize] * bands, 259: [1], 262: [1 + (bands > 2)]} | dict(
        tags
    )
    tags |= {273: [8 + n * size for n in range(planes)], 277: [bands], 278: [height], 279: [size] * planes}
    tags |= {284: [1 + planar], 339: [" uif".index(values.dtype.kind)] * bands}
    entries = b""
    for tag, value in sorted(tags.items()):
        kind, code = (2, "B") if isinstance(value, bytes) else (4, "I") if tag in (273, 279) else (3, "H")
        packed = struct.pack(f"<{len(value)}{code}", *value)
        if len(packed) > 4:
            packed, data = struct.pack("<I", 8 + len(data)), data + packed
        entries += struct.pack("<HHI4s", tag, kind, len(value), packed)
    Path("a.tif").write_bytes(
        b"II*\0" + struct.pack("<I", 8 + len(data)) + data + struct.pack("<H", len(tags)) + entries + bytes(4)
    )
    return "a.tif"


def write_by_opencv(values, name="a.png"):
    cv2.imwrite(name, values[..., [2, 1, 0, 3][: values.shape[2]]] if values.ndim == 3 else values)
    return name


def bordered(values, fill):
    return np.pad(values, [(4, 4), (4, 4), (0, 0)][: values.ndim], constant_values=fill)


@pytest.mark.parametrize(
    ("values", "fill"),
    [
        *((CELSIUS, fill) for fill in (-9999, -10000, -32767, np.nan, np.inf, -np.inf, -3.4028235e38, 9.97e36, 0)),
        (CELSIUS.astype(np.float64), np.finfo(np.float64).min),
        (KELVIN, 0),
        (KELVIN, 65535),
        (KELVIN.astype(np.int16), -32768),
        (KELVIN.astype(np.int32), -(2**31)),
    ],
)
def test_pixels_without_data_do_not_set_the_stretch(values, fill):
    pixels = read_image(write_tiff(bordered(values, fill)))[..., 0]
    assert np.array_equal(pixels, bordered(RAMP, 255 * (fill == 65535)))


def test_several_kinds_of_no_data_in_one_frame_and_a_frame_of_nothing_else():
    values = bordered(CELSIUS, -9999)
    values[0], values[1], values[-1] = np.nan, -3.4e38, 0
    assert np.array_equal(read_image(write_tiff(values))[..., 0], bordered(RAMP, 0))
    assert not read_image(write_tiff(values[:1])).any()


def test_declared_no_data_and_transparent_pixels_do_not_set_the_stretch():
    grey, alpha = bordered(KELVIN, 40000), bordered(np.full_like(KELVIN, 65535), 0)
    Image.fromarray(grey).save("key.png", transparency=40000)
    for make in (
        lambda: "key.png",
        lambda: write_tiff(grey, {42113: b"40000\0"}),
        lambda: write_tiff(np.dstack([grey, alpha]), {338: [2]}),
        lambda: write_tiff(np.dstack([grey, grey, grey, alpha]), {338: [2]}),
        lambda: write_by_opencv(np.dstack([grey, grey, grey, alpha])),
    ):
        assert np.array_equal(read_image(make()), np.dstack([bordered(RAMP, 0)] * 3))


@pytest.mark.parametrize(
    ("values", "where", "patch"),
    [
        (KELVIN, np.s_[10:20, 50:70], 65535),
        (KELVIN, np.s_[:10, 50:70], 65535),
        (CELSIUS, np.s_[:10, :10], 400),
        (CELSIUS, np.s_[:10], -40),
        (CELSIUS, np.s_[10:20, 50:70], 0),
        (KELVIN, np.s_[:10], (200 * (RAMP[0] - 100)).clip(0)),
        (KELVIN * 0, np.s_[10:20, 50:70], 1000),
    ],
    ids=["saturated", "saturated at the edge", "fire", "cold sky", "ice", "clipped sky", "plain ground"],
)
def test_a_hot_object_and_a_cold_sky_are_data(values, where, patch):
    values = values.copy()
    values[where] = patch
    low, high = float(values.min()), float(values.max())
    assert np.abs(read_image(write_tiff(values))[..., 0] - 255 * ((values - low) / (high - low))).max() <= 0.501


@pytest.mark.parametrize(
    "make",
    [
        lambda deep: write_by_opencv(deep),
        lambda deep: write_by_opencv(deep, "a.tif"),
        lambda deep: write_by_opencv(deep, "a.ppm"),
        lambda deep: write_tiff(deep, planar=True),
        lambda deep: write_tiff(deep, {262: [1], 338: [0, 0]}),  # as GDAL writes three bands
        lambda deep: write_tiff(np.dstack([deep, 0 * KELVIN]), {338: [0]}),  # a fourth band that is no alpha
        lambda deep: write_tiff(deep.astype(np.float32) / 4096),
        lambda deep: write_tiff(deep.astype(np.float32), planar=True),
        lambda deep: write_tiff(deep.astype(np.int16) - 2000),
    ],
)
def test_deep_colour_is_stretched_by_one_range(make, capfd):
    path = make((100 + 15 * COLOUR).astype(np.uint16))
    verify_image(path)
    assert image_size(path) == (256, 40) and np.array_equal(read_image(path), COLOUR)
    assert np.array_equal(read_image(path, window=(3, 0, 9, 2)), COLOUR[:2, 3:9]) and not capfd.readouterr().err


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_pictures_are_turned_as_ordinary_ones_are(orientation):
    picture = np.minimum(COLOUR, 6 * np.arange(40, 0, -1)[:, None, None] + 40)
    ordinary = Image.fromarray(picture.astype(np.uint8))
    ordinary.getexif()[0x0112] = orientation
    upright, deep, tags = (
        np.asarray(ImageOps.exif_transpose(ordinary)),
        (16 * picture).astype(np.uint16),
        {274: [orientation]},
    )
    exif = np.frombuffer(ordinary.getexif().tobytes()[6:], np.uint8)
    cv2.imwriteWithMetadata("a.png", deep[..., ::-1], [cv2.IMAGE_METADATA_EXIF], [exif])
    for make in (
        lambda: "a.png",
        lambda: write_tiff(deep, tags),
        lambda: write_tiff(deep, tags, planar=True),
        lambda: write_tiff(deep.astype(np.float32), tags),
    ):
        assert np.array_equal(read_image(make()), upright) and image_size(make()) == upright.shape[1::-1]
    assert np.array_equal(read_image(write_tiff(deep[..., 0], tags))[..., 0], upright[..., 0])


def test_deep_pictures_that_are_cut_too_large_or_multispectral_are_refused(monkeypatch, capfd):
    whole = Path(write_by_opencv(np.random.default_rng(0).integers(0, 4096, (64, 64, 3), np.uint16))).read_bytes()
    Path("a.png").write_bytes(whole[: len(whole) // 2])
    for read in (read_image, verify_image):
        with pytest.raises(InputError, match=r"a\.png: cannot read"):
            read("a.png")
    with pytest.raises(InputError, match="5 bands"):
        read_image(write_tiff(np.dstack([KELVIN] * 5), {262: [1]}))
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="over the limit"):
        read_image(write_tiff(COLOUR.astype(np.float32)))
    assert not capfd.readouterr().err


def numbered(number, width=64):
    """The number in binary, as stripes along the top, above noise that makes each packet long."""
    image = np.random.default_rng(number).integers(0, 255, (48, width, 1), np.uint8).repeat(3, axis=2)
    image[:16, :64] = 255 * (number >> np.arange(64) // 8 & 1)[:, None]
    return image


def number_in(image):
    return int((image[8, 4:64:8, 0] > 127) @ (1 << np.arange(8)))


def write_video(name, stamps=range(40), sound_s=0, b_frames=0, codec="libx264", rate=10):
    """Frames that show their index, with a key frame every ten."""
    options = {"movflags": "faststart"} if name.endswith(".mp4") else {}
    with av.open(name, "w", options=options) as out:
        settings = {
            "g": "10",
            "bf": str(b_frames),
            "sc_threshold": "1000000000" if codec != "libx264" else "0",
            "b": "2M",
        }
        picture = out.add_stream(codec, rate, settings | {"b_strategy": "0"}, width=64, height=48)
        sound = out.add_stream("aac", 8000, layout="mono") if sound_s else None
        for index, stamp in enumerate(stamps):
            frame = av.VideoFrame.from_ndarray(numbered(index), "rgb24")
            frame.pts = stamp
            out.mux(picture.encode(frame))
        out.mux(picture.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound_s), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            out.mux([*sound.encode(silence), *sound.encode()])
    return Path(name)


def packet_starts(path):
    with av.open(str(path)) as container:
        return [packet.pos for packet in container.demux(video=0) if packet.size]


def spoil(path, start):
    data = path.read_bytes()
    path.write_bytes(data[:start] + b"\xff" * 16 + data[start + 16 :])


def read_damaged(path, cause):
    frames = []
    with pytest.raises(DamagedVideoError, match=f"{path.name}: this video is damaged: .*{cause}"):
        frames.extend(read_frames(path))
    return frames


def are_in_place(frames):
    return all(number_in(image) == index and time == pytest.approx(index / 10) for index, time, image in frames)


@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize("packet", [0, 20, 25, 38])
def test_frames_after_a_bad_packet_keep_their_numbers_and_times(packet, b_frames, capfd):
    path = write_video("a.mp4", b_frames=b_frames)
    spoil(path, packet_starts(path)[packet])
    av.logging.restore_default_callback()  # as another library might
    frames = read_damaged(path, "cannot be read")
    assert len(frames) >= (39 if packet % 10 else 29) and not capfd.readouterr().err
    assert are_in_place(frame for frame in frames if frame[0] // 10 != packet // 10)  # the rest may be smeared


@pytest.mark.parametrize(("name", "offset"), [("a.mkv", 0), ("a.avi", 0), ("a.avi", -8), ("a.ts", 0)])
def test_packets_that_the_container_loses_are_counted(name, offset):
    path = write_video(name)
    spoil(path, packet_starts(path)[25] + offset)
    frames = read_damaged(path, r"cannot be read \(number 26")
    assert are_in_place(frames[:24] + frames[-10:]) and frames[-1][0] == 39


def test_a_matroska_file_that_has_lost_its_start_is_named():
    path = write_video("a.mkv")
    spoil(path, packet_starts(path)[0])
    assert read_damaged(path, "cannot be read")


@pytest.mark.parametrize("into_packet", [0, 100])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts", "a.flv"])
def test_a_file_that_lacks_its_last_two_frames_is_named(name, into_packet):
    path = write_video(name)
    path.write_bytes(path.read_bytes()[: packet_starts(path)[38] + into_packet])
    if name in ("a.ts", "a.flv") and not into_packet:  # these have no size, and may end after any packet
        assert len(list(read_frames(path))) == 38
    else:
        assert are_in_place(read_damaged(path, "cut short")[:38])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts", "a.flv"])
def test_longer_sound_and_a_variable_rate_are_no_damage(name):
    path = write_video(name, range(20), sound_s=5, b_frames=2)
    frames = list(read_frames(path))
    assert len(frames) == 20 and are_in_place(frames)
    assert (describe(path).duration_s, describe(path).frames) == (pytest.approx(2), 20)
    stamps = [*range(12), 15, 16, 30, 32, 60]
    frames = read_frames(write_video(name, stamps))
    assert [(index, round(10 * time)) for index, time, _ in frames] == list(enumerate(stamps))


def test_a_clock_that_starts_late_is_no_damage():
    path = write_video("a.mkv", range(1000, 1020), b_frames=2)
    frames = list(read_frames(path))
    assert len(frames) == 20 and are_in_place(frames) and describe(path).duration_s == pytest.approx(2)


def test_an_edit_list_hides_frames_and_is_no_damage():
    frames = list(read_frames(write_video("a.mp4", range(-4, 16), b_frames=2)))
    assert [(index, round(10 * time), number_in(image)) for index, time, image in frames] == [
        (n, n, n + 4) for n in range(16)
    ]


def test_transport_streams_may_be_joined_and_begin_anywhere():
    path = write_video("a.ts", range(20))
    path.write_bytes(path.read_bytes()[packet_starts(path)[5] :] + path.read_bytes())
    frames = [(index, round(10 * time), number_in(image)) for index, time, image in read_frames(path)]
    assert frames == [(n, n, (n + 10) % 20) for n in range(30)]


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mpg", "mpeg2video"), ("a.mxf", "mpeg2video"), ("a.wmv", "wmv2"), ("a.flv", "flv"), ("a.m2ts", "libx264")],
)
def test_older_containers_are_read(name, codec):
    frames = read_frames(write_video(name, range(12), codec=codec, rate=25))
    assert [(index, round(25 * time), number_in(image)) for index, time, image in frames] == [
        (n, n, n) for n in range(12)
    ]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize(
    ("first", "second"),
    [((256, 1, True), (64, 8, False)), ((64, 8, True), (256, 8, False)), ((256, 8, False), (64, 8, True))],
    ids=["a cover", "a preview", "not the default"],
)
def test_the_main_stream_need_not_be_the_first(name, first, second):
    with av.open(name, "w") as out:
        streams = [out.add_stream("mpeg4", 10, width=width, height=48) for width, _, _ in (first, second)]
        for stream, (*_, is_default) in zip(streams, (first, second), strict=True):
            stream.disposition = Disposition.default.value * is_default
        for stream, (width, count, _) in zip(streams, (first, second), strict=True):
            for index in range(count):
                out.mux(stream.encode(av.VideoFrame.from_ndarray(numbered(index, width), "rgb24")))
            out.mux(stream.encode())
    assert [image.shape[1] for *_, image in read_frames(Path(name))] == [second[0]] * 8
    assert describe(Path(name)).duration_s == pytest.approx(0.8)


@pytest.mark.parametrize(
    "matrix", [(x, 0, 0, y) for x in (1, -1) for y in (1, -1)] + [(0, x, y, 0) for x in (1, -1) for y in (1, -1)]
)
def test_the_display_matrix_turns_and_mirrors_the_frames(matrix):
    path = write_video("a.mp4", range(1))
    ((*_, stored),), data, (a, b, c, d) = read_frames(path), path.read_bytes(), matrix
    at = data.index(b"tkhd") + 44
    path.write_bytes(data[:at] + struct.pack(">5i", a << 16, b << 16, 0, c << 16, d << 16) + data[at + 20 :])
    ((*_, shown),), (y, x) = read_frames(path), np.indices((48, 64))
    rows, columns = b * x + d * y, a * x + c * y  # ISO 14496-12
    assert np.array_equal(shown[rows - rows.min(), columns - columns.min()], stored)


@pytest.mark.parametrize(
    ("source", "stored", "values", "expected"),
    [
        ("gray16le", "gray16le", bordered(KELVIN, 0), np.dstack([bordered(RAMP, 0)] * 3)),
        ("rgb48le", "gbrp16le", (16 * COLOUR).astype(np.uint16), COLOUR),
        ("rgb24", "yuv444p10le", (COLOUR // 4 + 50).astype(np.uint8), COLOUR // 4 + 50),
    ],
)
def test_16_bit_video_is_stretched_and_a_cameras_10_bits_are_not(source, stored, values, expected):
    with av.open("a.mkv", "w") as out:
        stream = out.add_stream("ffv1", 10, width=values.shape[1], height=values.shape[0], pix_fmt=stored)
        out.mux([*stream.encode(av.VideoFrame.from_ndarray(values, source)), *stream.encode()])
    ((*_, image),) = read_frames(Path("a.mkv"))
    assert np.abs(image - expected).max() <= 1


@pytest.mark.parametrize("frames", [2, 300])
def test_a_video_that_cannot_be_written_whole_raises_an_os_error(frames):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"a\.mp4") as error, writing_video(Path("a.mp4"), Fraction(10)) as add:
            for number in range(frames):
                add(numbered(number, 256))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert error.value.errno == errno.EFBIG
