"""Small seeded clips: their frames, what goes wrong with them, and video files of them."""

import io

import numpy as np
from PIL import Image, ImageDraw

from tests.support import renders

CODECS = {"mp4": "h264", "mov": "h264", "matroska": "h264", "webm": "libvpx-vp9"}


def pan(count=12, speed=2, seed=0, size=(96, 64)):
    """A scene that slides past by `speed` pixels a frame."""
    width = size[0]
    rng = np.random.default_rng(seed)
    strip = np.hstack([renders.scene(rng, size) for _ in range(count * speed // width + 2)])
    return [Image.fromarray(strip[:, n * speed : n * speed + width]) for n in range(count)]


def washed(image, colour, share=0.8):
    return Image.blend(image, Image.new("RGB", image.size, colour), share)


FLASHES = {
    "grey": lambda image: washed(image, "grey"),
    "near-white": lambda image: washed(image, "white", 0.85),
    "dark": lambda image: washed(image, "black", 0.6),
    "brighter by 40 levels": lambda image: image.point(lambda level: level + 40),
    "tinted": lambda image: washed(image, "magenta", 0.3),
    "upside down": lambda image: image.rotate(180),
}


def with_flash(frames, index, flash="grey"):
    return [*frames[:index], FLASHES[flash](frames[index]), *frames[index + 1 :]]


def with_overlay(image, opacity=0.9, box=(0.25, 0.25, 0.75, 0.75), colour="ivory"):
    """The image under an ellipse, whose box is given in shares of its width and height."""
    top = image.copy()
    ImageDraw.Draw(top).ellipse(np.multiply(box, image.size * 2).tolist(), colour)
    return Image.blend(image, top, opacity)


def faded(frames, shares, colour="black"):
    return [washed(frame, colour, share) for frame, share in zip(frames, shares, strict=True)]


class _Pipe(io.BytesIO):
    def seekable(self):
        return False


def video(frames, format="mp4", codec=None, *, pixels="yuv420p", piped=False, **extras):
    """A file's bytes, at 8 frames a second.

    The extras are the muxer's `options`, the container's `tags`, the encoder's `tuning`, and
    `prepare`, which is given the container and the stream before the first frame.
    """
    import av

    file = _Pipe() if piped else io.BytesIO()
    with av.open(file, "w", format=format, options=extras.get("options")) as container:
        container.metadata.update(extras.get("tags", {}))
        stream = container.add_stream(codec or CODECS[format], 8, extras.get("tuning"))
        (stream.width, stream.height), stream.pix_fmt = frames[0].size, pixels
        stream.codec_context.thread_count = 1
        if prepare := extras.get("prepare"):
            prepare(container, stream)
        for index, image in enumerate(frames, extras.get("first", 0)):
            frame = av.VideoFrame.from_ndarray(np.asarray(image.convert("RGBA")), "rgba")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()
