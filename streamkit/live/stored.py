"""Opens a saved report of either kind."""

import json

import msgspec

from streamkit.jsontext import as_dict, require_known
from streamkit.live import report
from streamkit.live.bench import results


def report_in(text: str) -> report.CaseReport | results.BenchReport:
    """Raises `ValueError` or `RecursionError`."""
    fields = as_dict(json.loads(text))
    if "results" in fields:
        require_known(fields.get("version"), results.VERSION)
        return msgspec.convert(fields, results.BenchReport)
    require_known(fields.get("version"), report.VERSION)
    return msgspec.convert(fields, report.CaseReport)
