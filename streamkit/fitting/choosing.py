"""Chooses the remedy for a refusal, and applies those that were chosen."""

from collections.abc import Iterable, Sequence

from streamkit.errors import StreamError
from streamkit.events import Notice
from streamkit.fitting.refusal import find, message_of
from streamkit.fitting.remedy import Fit, Remedy
from streamkit.fitting.table import REMEDIES
from streamkit.request import Request

_PLACES = {remedy: place for place, remedy in enumerate(REMEDIES)}


def fit_for(
    error: StreamError, sent: Request, tried: Sequence[Fit] = (), remedies: Sequence[Remedy] = REMEDIES
) -> Fit | None:
    """The first remedy whose wording is in the refusal, whose cause is in the request, and that is still untried."""
    message = message_of(error)
    for remedy in remedies:
        match = find(remedy.wording, message, sent)
        if match is None:
            continue
        learnt = remedy.learn(message, sent) if remedy.learn else match.groupdict()
        if learnt is None:
            continue
        fit = Fit(remedy, tuple(sorted(learnt.items())))
        if fit not in tried and fit.apply(sent) is not sent:
            return fit
    return None


def fitted(request: Request, fits: Iterable[Fit]) -> tuple[Request, list[tuple[Fit, Notice]]]:
    """The request to send, and the fits that changed it. With none it is the request that came."""
    applied = []
    for fit in sorted(fits, key=_order):
        changed = fit.apply(request)
        if changed is not request:
            request = changed
            applied.append((fit, fit.notice))
    return request, applied


def _order(fit: Fit) -> tuple[int, str, str]:
    """A user's own remedies, and then the table's. The order in which they were learnt must not change the bytes."""
    return _PLACES.get(fit.remedy, -1), fit.name, repr(fit.learnt)
