import httpx
import pytest

import streamkit
from tests.cases import CASES, CUTS
from tests.support import URL


def through_wrap(case, cut):
    with httpx.Client(transport=case.server(cut)) as client, client.stream("POST", URL, json=case.request) as response:
        return b"".join(streamkit.wrap_sync(response, client=client).sse())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_each_case_is_right_wherever_it_is_cut_and_when_run_twice(case, caplog):
    for cut in CUTS:
        caplog.clear()
        case.check(once := through_wrap(case, cut))
        case.check_notices([record.kind for record in caplog.records])

    case.check(b"".join(streamkit.wrap_sync(once, case.request).sse()))
