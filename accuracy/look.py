"""keep="look" on real outputs that no limit was chosen on: python -m accuracy.look"""

from PIL import Image

from .changes import HARMFUL, HARMLESS, contains, patched, square
from .outputs import TEMPLATES, outputs
from .tally import Tally, checks_alone, parser

DRIFTS = ("zoom", "shift", "rotation", "colour", "alpha")


def main() -> None:
    arguments = parser(__doc__).parse_args()
    panel, tally = checks_alone(arguments.cache), Tally()
    pictures = outputs(arguments.data, held_out=not arguments.choosing)
    for output, other in zip(pictures, pictures[1:] + pictures[:1], strict=True):
        image = output.open()
        cases = {
            name: (change(image, output.random(name)), None)
            for name, change in (HARMLESS | HARMFUL).items()
        }
        for name, at_edge in (("patch", False), ("patch at the edge", True)):
            box = square(image.size, 0.04, output.random(name), at_edge)
            cases[name] = patched(image, other.open(), box), box
        for name, (changed, box) in cases.items():
            verdict = panel(changed, reference=image)
            assert verdict.ok, verdict.error
            right = bool(verdict) == (name in HARMLESS)
            for row in ("all", name):
                tally.add(row, output, right)
            if not right:
                print(f"wrong: {output.path.name}, {name}: {verdict.summary}")
            elif box:
                region = verdict.details["reference"]["regions"][:1]
                named = bool(region) and contains(region[0], box, image.size)
                tally.add("caught with the right kind and place", output, named)
            elif name in HARMFUL:
                tally.add("caught with the right kind and place", output, name in verdict.summary)
    for result in sorted(TEMPLATES.glob("*upscale*-1.webp")):
        source = result.with_name(result.name.replace("-1.", "-2."))
        if source.exists() and not Image.open(source).is_animated:
            verdict = panel(result, reference=source)
            kind = verdict.details["reference"].get("change")
            tally.add("real upscalers: not reframed or recoloured", result, kind not in DRIFTS)
            print(f"{result.name}: {verdict.summary}")
    tally.show()


if __name__ == "__main__":
    main()
