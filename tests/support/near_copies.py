"""Near copies of a picture, and drawn pictures that differ in one place."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont


def saved(image, kind, quality):
    image.save(file := io.BytesIO(), kind, quality=quality)
    return Image.open(file).convert("RGB")


def scaled(image, by):
    return image.resize((round(image.width * by), round(image.height * by)))


def trimmed(image, left, top, right, bottom):
    width, height = image.size
    return image.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))


def grainy(image, sigma):
    noise = np.random.default_rng(0).normal(0, sigma, (image.height, image.width, 3))
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype("uint8"))


def specked(image):
    copy = image.copy()
    copy.paste("red", (80, 80, 84, 84))
    return copy


COPIES = {
    "JPEG at 30": lambda image: saved(image, "JPEG", 30),
    "WebP at 50": lambda image: saved(image, "WEBP", 50),
    "a third of the size": lambda image: scaled(image, 1 / 3),
    "enlarged by half": lambda image: scaled(image, 1.5),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(image.width / 300)),
    "sharpened": lambda image: image.filter(ImageFilter.UnsharpMask()),
    "grain": lambda image: grainy(image, 10),
    "a speck": specked,
    "10% brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.1),
    "15% darker": lambda image: ImageEnhance.Brightness(image).enhance(0.85),
    "15% more contrast": lambda image: ImageEnhance.Contrast(image).enhance(1.15),
    "15% more colour": lambda image: ImageEnhance.Color(image).enhance(1.15),
    "2% off each edge": lambda image: trimmed(image, *[0.02] * 4),
    "3% off two edges": lambda image: trimmed(image, 0.03, 0.03, 0, 0),
    "5% off each edge": lambda image: trimmed(image, *[0.05] * 4),
}
HEADLINES = ("SUMMER SALE", "WINTER SALE", "GRAND OPENING", "JAZZ NIGHT")


def posters(ground, share=0.07):
    """One for each headline, whose height is `share` of the picture's."""
    font, found = ImageFont.load_default(round(share * ground.height)), []
    for headline in HEADLINES:
        found.append(poster := ground.copy())
        place = poster.width / 2, poster.height * 0.15
        ink = "black" if np.mean(poster.getpixel(place)) > 128 else "white"
        ImageDraw.Draw(poster).text(place, headline, ink, font, anchor="mm")
    return found


def shapes(radius=0.25, colour="black", side=256):
    """A triangle, a square, a diamond, a pentagon, a hexagon and a disc, on white."""
    found = []
    for corners, turn in ((3, 0), (4, 0), (4, 45), (5, 0), (6, 0), (60, 0)):
        found.append(image := Image.new("RGB", (side, side), "white"))
        circle = side / 2, side / 2, radius * side
        ImageDraw.Draw(image).regular_polygon(circle, corners, turn, colour)
    return found
