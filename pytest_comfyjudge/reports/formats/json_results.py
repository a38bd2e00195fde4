"""The results as JSON, which `compare` reads back."""

import json
from dataclasses import asdict

from ...results.tally import Tally
from . import Format

VERSION = 1
_NOT_STORED = ("preview", "reference_preview", "path", "frame_pixels")
_FORMER_LAST_KEYS = ("usage", "pairs", "unshared", "notes", "reason")
"""Of results, a comparison, a leaderboard, a calibration and a failed command."""


class Json(Format):
    name, title = "json", "JSON results"

    def render(self, tally: Tally) -> str:
        content = {
            "format": VERSION,
            **tally.provenance,
            "passed": tally.passed,
            "problems": tally.problems,
            "results": [
                {key: value for key, value in record.to_json().items() if key not in _NOT_STORED}
                for record in tally.records
            ],
            "totals": tally.totals,
            "usage": asdict(tally.usage),
        }
        return json.dumps(content, indent=2, allow_nan=False) + "\n"

    def no_result(self, why: str) -> str:
        return json.dumps({"format": VERSION, "outcome": "unclear", "reason": why}, indent=2)

    def with_checksum(self, text: str, checksum: str) -> str:
        return text.rstrip().removesuffix("\n}") + f',\n  "checksum": "{checksum}"\n}}\n'

    def predates_checksums(self, text: str) -> bool:
        try:
            first, *_, last = json.loads(text).items()
        except (ValueError, AttributeError, RecursionError):
            return False
        return first == ("format", 1) and last[0] in _FORMER_LAST_KEYS
