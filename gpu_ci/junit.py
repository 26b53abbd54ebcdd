"""Results as JUnit XML: a suite for each job, and a test for each step and contract."""

import re
from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gpu_ci.results import Result

# A model can write characters that XML cannot hold, even escaped.
_ILLEGAL = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_TAGS = {"failed": "failure", "not run": "error", "tolerated": "skipped"}


def junit(results: Sequence[Result]) -> str:
    root = Element("testsuites", name="gpu_ci")
    for result in results:
        counts = Counter(verdict.status for verdict in result.verdicts)
        suite = SubElement(
            root,
            "testsuite",
            name=result.job,
            tests=str(counts.total()),
            failures=str(counts["failed"]),
            errors=str(counts["not run"]),
            skipped=str(counts["tolerated"]),
            time=f"{sum(verdict.seconds for verdict in result.verdicts):.1f}",
        )
        for verdict in result.verdicts:
            test = SubElement(suite, "testcase", classname=result.job, name=verdict.name, time=f"{verdict.seconds:.1f}")
            if tag := _TAGS.get(verdict.status):
                SubElement(test, tag, message=verdict.detail.partition("\n")[0]).text = verdict.detail
    indent(root)
    return _ILLEGAL.sub("\ufffd", tostring(root, encoding="unicode")) + "\n"
