from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from toys import TINY_FAST, write

from ndft.cli import main as ndft
from vantage.cli import main
from vantage.data.condition_table import read_conditions
from vantage.telemetry import read_log


def cues(heights):
    """One a second."""
    return "".join(
        f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n"
        f"F/2.8, ISO 100, GPS (9.5000, 48.5001, 18), D 3.10m, H {height:.2f}m, H.S 1.00m/s\n\n"
        for n, height in enumerate(heights)
    )


def make_video(path, seconds=3, subtitles=None):
    """Ten frames a second; frame n has the grey level 4n. `subtitles` are embedded as DJI does, as mov_text."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        video = container.add_stream("mpeg4", rate=10, width=96, height=64)
        if subtitles:
            text = container.add_stream("mov_text")
            text.codec_context.subtitle_header = b"[Script Info]\nScriptType: v4.00+\n"
            text.time_base = Fraction(1, 1000)
        for number in range(10 * seconds):
            frame = av.VideoFrame.from_ndarray(np.full((64, 96, 3), 4 * number % 256, np.uint8), "rgb24")
            container.mux(video.encode(frame))
        container.mux(video.encode())
        for second, cue in enumerate(subtitles.strip().split("\n\n") if subtitles else ()):
            body = cue.splitlines()[2].encode()
            packet = av.Packet(len(body).to_bytes(2) + body)
            packet.stream, packet.time_base = text, Fraction(1, 1000)
            packet.pts, packet.dts, packet.duration = 1000 * second, 1000 * second, 1000
            container.mux(packet)
    return path


def extract(*arguments):
    return main(["extract", *map(str, arguments)])


def values(column, folder="out"):
    return [row.values.get(column) for row in read_conditions(Path(folder) / "conditions.csv")]


def test_frames_are_joined_to_the_log_beside_the_video_by_time(tmp_path):
    video = make_video(tmp_path / "card/DJI_0001.MP4")
    write(tmp_path / "card/DJI_0001.srt", cues([10, 20, 30]))
    assert extract(video, "out", "--every", 0.7, "--set", "pitch_deg=-90", "--set", "season=winter") == 0
    assert Path("out/conditions.csv").read_text() == "file,group,altitude_m,pitch_deg,light,season\n" + "".join(
        f"images/DJI_0001_{number:06}.jpg,DJI_0001,{height},-90,,winter\n"
        for number, height in [(0, 10), (7, 17), (14, 24), (21, 30), (28, 30)]
    )
    frame = Image.open("out/images/DJI_0001_000014.jpg")
    assert np.asarray(frame).mean() == pytest.approx(56, abs=2.5) and not frame.getexif()


def test_an_embedded_log_is_read(tmp_path):
    video = make_video(tmp_path / "clip.mp4", subtitles=cues([10, 20, 30]))
    assert [(sample.time_s, sample.altitude_m) for sample in read_log(video).samples] == [(0, 10), (1, 20), (2, 30)]
    assert extract(video, "out") == 0
    assert values("altitude_m") == [10, 20, 30]


def test_values_past_the_logs_end_are_unknown_and_joined_logs_run_on(tmp_path):
    log = write(tmp_path / "joined.srt", cues([10, 20]) + cues([30, 40]))
    assert extract(make_video(tmp_path / "clip.mp4", 7), "out", "--log", log) == 0
    assert values("altitude_m") == [10, 20, 30, 40, 40, None, None]


def flight(path, *recordings):
    """A minute's Litchi log in which the height equals the time."""
    rows = (f"{1000 * t},{t},{int(any(a <= t <= b for a, b in recordings))},-450" for t in range(60))
    return write(path, "time(millisecond),altitude(m),isTakingVideo,gimbalPitchRaw\n" + "\n".join(rows))


def test_a_flight_log_is_joined_at_the_recording_of_the_videos_length(tmp_path):
    log = flight(tmp_path / "flight.csv", (5, 25), (40, 43))
    assert extract(make_video(tmp_path / "clip.mp4"), "out", "--log", log) == 0
    assert (values("altitude_m"), values("pitch_deg")) == ([40, 41, 42], [-45] * 3)


@pytest.mark.parametrize("recordings", [[(5, 8), (40, 43)], [(5, 45)], []], ids=["two fit", "too long", "unmarked"])
def test_a_doubtful_join_asks_for_the_offset(tmp_path, capsys, recordings):
    video, log = make_video(tmp_path / "clip.mp4"), flight(tmp_path / "flight.csv", *recordings)
    assert extract(video, "out", "--log", log) == 2
    assert "--offset" in capsys.readouterr().err and not Path("out").exists()
    assert extract(video, "out", "--log", log, "--offset", 5) == 0
    assert values("altitude_m") == [5, 6, 7]


def test_a_second_clip_extends_the_users_file_and_a_namesake_is_refused(tmp_path, capsys):
    before = "Our flights\nFile;Notes;Altitude_m\nold.jpg;=keep, this;12,5\n"
    write(tmp_path / "out/conditions.csv", before)
    first, second = (make_video(tmp_path / card / "DJI_0001.MP4", 1, cues([7.25])) for card in "ab")
    assert extract(first, "out") == 0
    assert extract(second, "out") == 2
    assert "--name" in capsys.readouterr().err
    assert extract(second, "out", "--name", "card b") == 0
    assert Path("out/conditions.csv").read_text().startswith("Our flights\nFile;Notes;Altitude_m;group;")
    assert values("altitude_m") == [12.5, 7.25, 7.25]
    assert (values("group"), values("notes")) == ([None, "DJI_0001", "card_b"], ["=keep, this", None, None])


def test_a_file_that_is_no_video_is_refused(tmp_path, capsys):
    assert extract(write(tmp_path / "clip.mp4", "nothing"), "out") == 2
    assert "clip.mp4: cannot read this video" in capsys.readouterr().err


def test_from_a_memory_card_to_a_trained_model(tmp_path):
    for clip, height in enumerate([10, 80, 15, 90, 12, 85]):
        assert extract(make_video(tmp_path / f"DJI_{clip}.MP4", 2, cues([height, height + 1])), "site") == 0
    write(tmp_path / "site/classes.txt", "car\n")
    for image in Path("site/images").iterdir():
        write(Path("site/labels") / f"{image.stem}.txt", "0 0.5 0.5 0.2 0.3\n")
    assert main(["split", "site"]) == main(["check", "site"]) == 0
    assert ndft(["train", "--config-file", "fast-ndft", "--dataset", "site", *TINY_FAST]) == 0
    assert "nuisance/altitude/accuracy" in Path("output/fast-ndft/metrics.json").read_text()


def test_a_table_beside_the_video_gives_its_group_and_stated_values_replace_it_in_any_unit(tmp_path):
    video = make_video(tmp_path / "card/a.mp4", 1)
    write(tmp_path / "card/conditions.csv", "file,group,Altitude (ft),Gimbal Pitch,view\na.mp4,flight-1,200,-60,side\n")
    assert extract(video, "out") == 0
    assert extract(video, "out", "--name", "b", "--set", "altitude_m=30", "--set", "pitch_deg=-90") == 0
    assert (values("altitude_m"), values("pitch_deg")) == ([60.96, 30], [-60, -90])
    assert (values("group"), values("view")) == (["flight-1"] * 2, ["side"] * 2)
