"""The screen on video: python -m benchmarks.video [speed] [memory] [alarms] [rates]

Real clips come from COMFYJUDGE_TEST_DATA and ComfyUI's template media, or else from the folders
given.
"""

import argparse
import hashlib
import io
import statistics
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

from pytest_comfyjudge import judge_image
from pytest_comfyjudge.inputs.splitting import split
from tests.support import clips, renders

from .growth import peak_megabytes
from .screen import real_files
from .tally import Tally

SIZE, FRAMES = (1280, 720), 81
EXCERPT = 14
MOTION = ("flicker", "frozen", "overlay", "cut")


def footage(paths: list[Path]) -> list[Image.Image]:
    """The largest real clip, played there and back, or else a drawn scene that slides past."""
    moving = [source for source in split(paths) if source.frame_count() > 1] if paths else []
    if not moving:
        print("Footage: drawn")
        return clips.pan(FRAMES, speed=8, size=SIZE)
    largest = max(moving, key=lambda each: (np.prod(each.metadata().size), each.frame_count()))
    print(f"Footage: {largest.path.name}")
    frames = [frame.image.resize(SIZE) for frame in largest.frames()]
    frames += frames[-2:0:-1]
    return [frames[index % len(frames)] for index in range(FRAMES)]


def plain_footage() -> list[Image.Image]:
    """A disc that crosses a gradient: about the least work that a decoder can be given."""
    frames = [Image.linear_gradient("L").resize(SIZE).convert("RGB") for _ in range(FRAMES)]
    for index, frame in enumerate(frames):
        ImageDraw.Draw(frame).circle((200 + 10 * index, 360), 120, "red")
    return frames


def report_speed(name: str, data: bytes) -> None:
    def decode(convert):
        with av.open(io.BytesIO(data)) as file:
            for frame in file.decode(video=0):
                convert(frame)

    def screen():
        assert judge_image(data, panel="screen")["verdict"] == "good"

    works = {
        "screened": screen,
        "decoded": lambda: decode(lambda frame: None),
        "decoded to RGB": lambda: decode(lambda frame: frame.to_ndarray(format="rgb24")),
    }
    times = {work: [] for work in works}
    for _ in range(5):
        for work, run in works.items():
            start = np.array([time.process_time(), time.perf_counter()])
            run()
            times[work].append([time.process_time(), time.perf_counter()] - start)
    print(f"{name}, {len(data) / 1e6:.1f} MB, medians of 5")
    medians = {work: [*map(statistics.median, zip(*times[work], strict=True))] for work in works}
    for work, (cpu, wall) in medians.items():
        ratios = np.divide(medians["screened"], (cpu, wall))
        print(
            f"  {work:16}CPU {cpu:.2f} s ({ratios[0]:.2f}x)  wall {wall:.2f} s ({ratios[1]:.2f}x)"
        )


def report_memory(data: bytes) -> None:
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        for times in (1, 10):
            path = Path(folder, f"{times}.mp4")
            repeat(data, times, path)
            peaks.append(peak_megabytes(path, "--panel=screen"))
            print(f"Peak memory for {times * FRAMES} frames: {peaks[-1]:.0f} MB")
    print(f"  {peaks[1] / peaks[0]:.2f}x")


def repeat(data: bytes, times: int, path: Path) -> None:
    with av.open(path, "w") as longer:
        for turn in range(times):
            with av.open(io.BytesIO(data)) as file:
                source = file.streams.video[0]
                stream = longer.streams[0] if turn else longer.add_stream_from_template(source)
                for packet in filter(lambda packet: packet.size, file.demux(source)):
                    packet.pts += turn * source.duration
                    packet.dts += turn * source.duration
                    packet.stream = stream
                    longer.mux(packet)


def report_rates(paths: list[Path], *, spoilt: bool) -> None:
    """Each clip as it is, and if `spoilt` an excerpt of it with each fault or ordinary edit."""
    tally, rng, other = Tally(), np.random.default_rng(0), None
    for source in split(sorted(paths, key=lambda path: _hash(path.name))):
        if source.frame_count() < EXCERPT:
            continue
        timed, name = list(source.frames()), source.path.name
        frames, findings = [frame.image for frame in timed], renders.screened(*timed)
        for finding in findings:
            print(f"  {name}: {finding.message}")
        tally.add("as it is: blocked", any(finding.hard for finding in findings), name)
        for wanted in ("dead", *MOTION):
            blocks = any(finding.name == wanted and finding.hard for finding in findings)
            tally.add(f"as it is: {wanted}", blocks, name)
        if not spoilt:
            continue
        start = rng.integers(len(frames) - EXCERPT + 1)
        excerpt, middle = frames[start : start + EXCERPT], EXCERPT // 2
        for flash in clips.FLASHES:
            found = motion(clips.with_flash(excerpt[middle - 3 : middle + 4], 3, flash))
            tally.add(f"one frame {flash}: flicker", found.get("flicker") == 3, name)
        found = motion([*map(clips.FLASHES["brighter by 40 levels"], excerpt[:4]), *excerpt[4:]])
        tally.add("first four frames brighter: flicker", found.get("flicker") == 0, name)
        found = motion(excerpt + excerpt[-1:] * EXCERPT)
        tally.add("second half repeated: frozen", "frozen" in found, name)
        covered = [clips.with_overlay(each) for each in excerpt[middle:]]
        found = motion(excerpt[:middle] + covered)
        tally.add("second half under a bright patch: overlay", "overlay" in found, name)
        dip = [max(0, 0.9 - abs(index - middle) / 5) for index in range(EXCERPT)]
        edits = {"fade out and in": clips.faded(excerpt, dip), "3x speed": frames[::3][:EXCERPT]}
        if other:
            found = motion(excerpt[:middle] + [each.resize(frames[0].size) for each in other])
            tally.add("cut to the previous clip: cut", "cut" in found, name)
        for edit, edited in edits.items():
            tally.add(f"{edit}: any finding on motion", bool(motion(edited)), name)
        other = excerpt[middle:]
    tally.print()


def _hash(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()


def held_out(path: Path) -> bool:
    """Whether its template is in the half that no limit of cut or overlay was chosen on."""
    template = path.stem.rsplit("-", 1)[0]
    # A false alarm on this one led to a rule, so it no longer counts.
    return _hash(template)[0] % 2 == 0 and template != "video_ltx2_i2v_lora"


def motion(frames: list[Image.Image]) -> dict[str, int | None]:
    findings = renders.screened(*frames)
    return {each.name: each.frame for each in findings if each.name in MOTION}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="speed, memory, alarms or rates; default: all")
    parser.add_argument("--clips", nargs="+", type=Path, default=[], metavar="FOLDER")
    parser.add_argument("--held-out", action="store_true", help=held_out.__doc__)
    options = parser.parse_args()
    parts, paths = set(options.parts or ("speed", "memory", "rates")), real_files(options.clips)
    if unknown := parts - {"speed", "memory", "alarms", "rates"}:
        parser.error(f"no part {', '.join(unknown)}")
    if parts & {"speed", "memory"}:
        frames = footage(paths)
        data = clips.video(frames)
    if "speed" in parts:
        report_speed("H.264", data)
        quick = {"crf": "32", "b": "0", "deadline": "realtime", "cpu-used": "5"}
        report_speed("VP9", clips.video(frames, "webm", tuning=quick))
        report_speed("H.264, a disc on a gradient", clips.video(plain_footage()))
    if "memory" in parts:
        report_memory(data)
    if parts & {"alarms", "rates"}:
        report_rates(
            [*filter(held_out, paths)] if options.held_out else paths, spoilt="rates" in parts
        )


if __name__ == "__main__":
    main()
