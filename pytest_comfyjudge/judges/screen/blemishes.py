"""Advisory checks: faults that a good picture can also show on purpose."""

from pytest_comfyjudge.judges.screen.picture import Picture


def find(picture: Picture) -> dict[str, str]:
    return {}
