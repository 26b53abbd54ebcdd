"""A 429 or 503 to any request of a step. It is handed on, and nothing is sent after it."""

from dataclasses import replace

from streamkit.testing.fuzzing.faults.first_tries import STAGES, first_try
from streamkit.testing.fuzzing.faults.kinds import as_text, dialogue_kind
from streamkit.testing.fuzzing.faults.refusals import with_quirks
from streamkit.testing.fuzzing.scenario import Dialogue, Expected
from streamkit.testing.fuzzing.truth import Author
from streamkit.testing.fuzzing.upstream import OVERLOADS, SERVERS_OWN_ERROR, Answer, Plan


@dialogue_kind("overload", "errors")
def _(author: Author) -> Dialogue:
    status = author.chooser.pick(OVERLOADS)
    answers = [Answer(status=status), Answer(as_text(author.prose()))]
    plan = Plan(answers=answers, software=author.chooser.pick(("unknown", "vllm")))
    dialogue = Dialogue(plan=plan, expected=Expected(error=SERVERS_OWN_ERROR), generations=0, status=status)
    # The overload may also answer a request that was refused and then fitted.
    return with_quirks(author, dialogue) if author.chooser.flip() else dialogue


@dialogue_kind("overload at the second try", "errors", *STAGES)
def _(author: Author) -> Dialogue:
    first, status = first_try(author), author.chooser.pick(OVERLOADS)
    plan = Plan(answers=[first.answer, Answer(status=status), Answer(as_text(author.prose()))])
    if not first.has_begun:
        expected = Expected(error=SERVERS_OWN_ERROR)
    elif first.stands.error:  # The status has left, so the overload can only be an error in the stream.
        status, expected = 200, replace(first.stands, error="http")
    else:
        status, expected = 200, first.stands
    return Dialogue(plan=plan, request=first.request, expected=expected, status=status, needs_a_stream=first.has_begun)
