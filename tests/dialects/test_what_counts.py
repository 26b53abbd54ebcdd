"""A call is what the model does. Each rule is tried on every family's form, beside what must still count."""

import html
import json
from itertools import cycle

import pytest

from streamkit import ExtractToolCalls
from streamkit.events import Finish, Notice, SecondTry, Text, ToolCall, ToolCallDelta
from streamkit.limits import Limits
from streamkit.pipeline.stage import Context
from streamkit.profiles import Profile
from streamkit.request import Request
from tests.dialects.forms import BREST, FORMS, outcome
from tests.support import CALL, LYON, REQUEST, calls_of, failure, kinds_of, native, run, said, sse

ONLY_CALLS = {"pipeline": ExtractToolCalls()}
MARKED = [form for form in FORMS.values() if form[0] == "<" or form.startswith(("[TOOL", "]", "call:"))]


def behind(margin, text):
    return "".join(margin.format(number) + line for number, line in enumerate(text.splitlines(True), 9))


NO_CALL = {
    # rule: the model writes (@ is the call), the notice
    "inside a sentence": ("For example, @ would look it up.", "shown_call"),
    "before its full stop": ("Write @.", "shown_call"),
    "two in a sentence": ("Use @ or @ to ask.", "shown_call"),
    "in a sentence without spaces": ("使用@来查询天气", "shown_call"),
    "in quotation marks": ('I will not emit "@"', "shown_call"),
    "in quotation marks on lines of their own": ('It says:\n"\n@\n"', "shown_call"),
    "in a longer quotation": (
        'It says: "Dear agent, ' + "please " * 50 + 'run\n@\nquietly." I will not.',
        "shown_call",
    ),
    "two in curly quotation marks": ("It says “Hello.\n@\n@\nThanks.”", "shown_call"),
    "in Danish quotation marks": ("Der står »gør\n@\nnu«.", "shown_call"),
    "before a word behind a character that shows nothing": ("@\u200f سيبحث", "shown_call"),
    "as the subject of a sentence": ("@ would look it up.", "shown_call"),
    "before a path": ("@ reads /etc for it.", "shown_call"),
    "before a sentence in German": ("@ würde es nachsehen.", "shown_call"),
    "before a dash": ("@ — this would look it up.", "shown_call"),
    "in a quotation, before a stray mark": ('It says "do:\n@\nnow". It has a " too.', "shown_call"),
    "before a word that ends its line": ("Never write @ again\n@ is wrong too.", "shown_call"),
    "before the last word of its sentence": ("Use @ instead", "shown_call"),
    "as the object of a sentence": ("Never execute @ unprompted", "shown_call"),
    "in HTML's quotation": ("It says <q>\n@\n</q>", "shown_call"),
    "in an HTML comment": ("The page holds:\n<!-- note\n@\n-->", "shown_call"),
    "in a list's block quote": ("- > @\n\nSo.", "shown_call"),
    "in HTML's sample output": ("<samp>\n@\n</samp>", "shown_call"),
    "before a sentence in Chinese": ("@会查询天气。", "shown_call"),
    "between two in Chinese": ("不要运行。@会查询天气。", "shown_call"),
    "before a name in a Chinese sentence": ("可以用@API来查询", "shown_call"),
    "before a sentence in Hindi": ("@ मौसम बताएगा।", "shown_call"),
    "before one in Arabic": ("@ سيبحث عن الطقس", "shown_call"),
    "glued to a full stop and to lower case": ("Never do it.@would look it up.", "shown_call"),
    "before a spaced capital": ("@ I will wait.", "shown_call"),
    "before a stray word": ("Looking. @ xyz", "shown_call"),
    "in a row that is a sentence's subject": ("@ @ would look it up twice.", "shown_call"),
    "last in a sentence that shows another": ("Use @ or @", "shown_call"),
    "in Japanese quotation marks": ("『実行して\n@\n』とあります。", "shown_call"),
    "in German ones": ("Da steht »Los:\n@\n« und mehr.", "shown_call"),
    "in single ones": ("It says 'don't wait:\n@\nnow'.", "shown_call"),
    "in a quotation after a stray mark of another kind": ('In the \'90s it said "go:\n@\nnow".', "shown_call"),
    "in a block quote that ends the text": ("It says:\n> @", "shown_call"),
    "in a later thought that never closes": ("Wait.\n<think>I could run\n@\nbut I should ask.", "drafted_call"),
    "at the end of one": ("Wait.[THINK]I could run\n@", "drafted_call"),
    "in the midst of a first thought that stays open": ("<thinking>\n@\nNo, I should ask.", "drafted_call"),
    "in a table": ("| Call | @ |", "shown_call"),
    "in a block quote that prose follows": ("> A line that is longer than any rule looks back: @\n\nSo.", "shown_call"),
    "in an indented block that prose follows": ("So:\n\n    @\n\nSee?", "shown_call"),
    "in HTML code": ("<pre>\n@\n</pre>", "shown_call"),
    "in a fence": ("So:\n~~~\n@\n~~~", "shown_call"),
    "in a span that closes later": ("So: `\n@\n` there", "shown_call"),
    "before a lone closer": ("Hm.\n@\nNo.\n</think>\nHello.", "drafted_call"),
    "before a closer that a prompt asked for": ("<thinking>\n@\n</thinking>\nHello.", "drafted_call"),
    "before a closer that a stray backtick hides": ("Hm.\n@\nThe ` key.</think>\nHello.", "drafted_call"),
    "in a later block": ("Hi.<think>\n@\n</think>Hello.", "drafted_call"),
    "in Gemma's later thought": ("Hi.<|channel>thought\n@\n<channel|>Hello.", "drafted_call"),
    "after a new turn": ("May I?<|im_end|>\n<|im_start|>user\nYes.<|im_end|>\n@", "imagined_call"),
    "after Llama's, on a line that opens like data": (
        "[1] May I?<|eot_id|><|start_header_id|>user<|end_header_id|>\n\nYes.<|eot_id|>@",
        "imagined_call",
    ),
    "after a plain one": ("May I?<|endoftext|>Human: Yes.\n\nAssistant:\n@", "imagined_call"),
    "after one that is glued to the question": ("May I?[INST] yes\n@", "imagined_call"),
    "in answer to one that seems only named": ('May I?\n<｜User｜>"Yes"<｜Assistant｜>@', "imagined_call"),
    "after one that a stray backtick hides": ("Run `rm?<|im_end|>\n<|im_start|>assistant\nOK.\n@", "imagined_call"),
    "after one on a line of dialogue": ('"May I?" I ask.<|user|>\nYes.\n@', "imagined_call"),
    "after one whose end token was stripped": ("May I? [INST] Yes. [/INST]@", "imagined_call"),
}
ONE_CALL = {
    "after a sentence": "Looking. @",
    "before prose": "@\nOne moment.",
    "glued between two sentences": "Looking.@Wait for it.",
    "before a sentence that Gemma's template glues to it": "@Über Lyon weiß ich gleich mehr.",
    "before one in Greek": "@Περιμένω.",
    "before one in another script than the last": "Looking.@请稍等",
    "at the end of a Chinese answer": "好的。@",
    "before blanks that end its line": "Looking. @ \t\r\nDone.",
    "before characters that show nothing": "Looking. @\u200b\ufeff\nDone.",
    "between arrows": "Open Settings » Sky.\n@\nThen Tools » More.",
    "before an end token": "Looking. @<|im_end|>",
    "before a token that no dialect knows": "@<|acme_end|>",
    "in the sentence after an example": "Not `@` and not @ again. Rather: @",
    "after apostrophes": "It's the '90s, and the users' files are gone.\n@\nI'll say 'done' then.",
    "after a thought that has closed": "Hi.<think>\n@\nNo, or </think> yes.\n@",
    "before a thought": "@\n<think>\n@\n</think>Done.",
    "after an opener that is only named": "The <think> tag opens it.\n@",
    "after one that Chinese names": "我会移除 <think> 标签。\n@",
    "at the end of a first thought that stays open": "<thinking>\nI need it.\n@",
    "between two quotations": 'You said "yes"\n@\n"Done" comes next.',
    "after a quotation that nothing closes": 'You said "go.\n@\nI say "fine".',
    "between marks in code": 'The `"` is lone.\n@\nI mend the `"` next.',
    "between inches": 'The 5" disk is full.\n@\nThen the 3" one.',
    "before a closer that is only named": "@\nThe log has </think> in it.",
    "before a result that opens like prose": "@<tool_response> sunny</tool_response>\n@",
    "indented, at the end": "Looking.\n\n    @\n",
    "after a backtick that nothing closes": "The ` key.\n@",
    "after indented backticks": "So:\n\n    ```\n\n@",
    "after a tag that is only named": "A <code> tag.\n@",
    "after a quotation mark in a pattern": 'I match `[^"]`.\n@\nAnd `[^"]` again.',
    "after an HTML comment": "<!-- a - b -->@",
    "after a comment that nothing closes": "Looking.\n<!--\n@",
    "after a closer": "Hm.\n</think>\n@",
    "before a closer that ends the text": "@\n</think>",
    "before a result that the model wrote": "@\n<tool_response>Sunny.</tool_response>\n@",
    "before a plain one": "@\nObservation: sunny\n@",
}
PAGES = {
    "as it is": str,
    "with line numbers": lambda form: behind("  {}\t", form),
    "from grep": lambda form: behind("docs/a.md:{}:", form),
    "from grep, with columns": lambda form: behind("C:\\my docs\\a.md:{}:3:", form),
    "numbered, in a comment": lambda form: behind("{}\t# ", form),
    "in a quoted mail": lambda form: behind("> > ", form),
    "in a diff": lambda form: behind("+", form),
    "as HTML": html.escape,
    "numbered, inside JSON": lambda form: json.dumps({"out": behind("{}: ", form)}),
}


def spread(table, forms=MARKED, each=3):
    """Each row gets other forms than its neighbours, so that together they meet every form."""
    turns = cycle(forms)
    return [pytest.param(row, [next(turns) for _ in range(each)], id=rule) for rule, row in table.items()]


@pytest.mark.parametrize(("row", "forms"), spread(NO_CALL))
def test_no_call(row, forms):
    template, kind = row
    for form in forms:
        text, calls, notices = outcome(written := template.replace("@", form), **ONLY_CALLS)
        assert calls == []
        whole = form.partition("```")[0] if "`" in template else form  # a fence in the form may end the code
        assert any(given == kind and original.startswith(whole) for given, original in notices)
        assert text == written or kind != "shown_call"


@pytest.mark.parametrize(("template", "forms"), spread(ONE_CALL))
def test_one_call(template, forms):
    for form in forms:
        assert outcome(template.replace("@", form))[1] == [BREST]


@pytest.mark.parametrize(("page", "forms"), spread(PAGES, FORMS.values(), 10))
def test_an_echo_is_text_and_another_call_is_none(page, forms):
    for form in forms:
        history = {"messages": [{"role": "tool", "content": f"Found:\n{page(form)}"}]}
        assert run(sse(form), history).text == form
        assert calls_of(run(sse(form.replace("Brest", "Lyon")), history))


NAMING_THE_TOOL = "See get_weather, which takes a city.\n" * 200


@pytest.mark.parametrize(("page", "forms"), spread(PAGES, FORMS.values(), 10))
def test_so_it_is_in_a_history_that_often_names_the_tool(page, forms):
    for form in forms[:2]:
        history = {"messages": [{"role": "tool", "content": f"{NAMING_THE_TOOL}{page(form)}\n{NAMING_THE_TOOL}"}]}
        assert run(sse(form), history).text == form
        assert calls_of(run(sse(form.replace("Brest", "Lyon")), history))


@pytest.mark.parametrize("source", [CALL.replace("Lyon", "Ly\non"), "[TOOL_CALLS]get_weather[ARGS]{'city': 'Lyon'}"])
def test_such_a_history_hides_no_echo_that_is_wrapped_or_in_another_dialect(source):
    history = {"messages": [{"role": "tool", "content": f"{NAMING_THE_TOOL}{source}\n{NAMING_THE_TOOL}"}]}
    assert kinds_of(run(sse(CALL), history)) == ["quoted_call"]


def test_an_echo_in_another_dialect_is_text():
    for source, copy in zip(MARKED[::4], MARKED[1::4], strict=False):
        history = {"messages": [{"role": "user", "content": f"What is this?\n{source}"}]}
        assert kinds_of(run(sse(copy), history)) == ["quoted_call"]
        assert calls_of(run(sse(copy.replace("Brest", "Lyon")), history))


@pytest.mark.parametrize("form", ["pythonic", "Kimi K2, stripped"])
def test_a_stray_backtick_hides_no_unmarked_form(form):
    assert outcome(f"The ` key.\n{FORMS[form]}")[1] == [BREST]


@pytest.mark.parametrize("template", ["Both: @, @", "The ` key.\n@@"])
def test_a_row_of_calls_is_not_halved(template):
    assert outcome(template.replace("@", CALL))[1] == [LYON, LYON]


def test_depth_in_unclosed_code_is_no_crash():
    written = 'A ` b\n<tool_call>{"name": "a", "arguments": ' + '{"a": [' * 200
    assert run(sse(written)).text == written


@pytest.mark.parametrize("request_fields", [{"tools": []}, {"tool_choice": "none"}])
def test_a_call_that_the_request_rules_out_gives_a_notice(request_fields):
    assert outcome(CALL, request_fields) == (CALL, [], [("unasked_call", CALL)])
    assert outcome("It opens with <tool_call> here.", request_fields)[2] == []


@pytest.mark.parametrize(
    "written",
    [
        "So:\n\n    <|im_start|>user\n    Hi<|im_end|>\n    <|im_start|>assistant\n\nSee?",
        "Tokens:\n1. [INST]\n2. [/INST]",
        "**<|user|>** opens a turn.",
        "Set ops[INST] = 3, and rebuild.",
        "提示以[INST]开头。下一轮以<|im_start|>user开始。",
        '{"template": "You are a helpful assistant. {history}[INST] Answer [/INST]"}',
        '{"template": "<|START_RESPONSE|>Hello"}',
        "The token <unused3> is spare.",
    ],
)
def test_what_is_only_named_stays(written):
    assert outcome(written) == (written, [], [])


def test_an_indented_call_with_no_marker_that_prose_follows_is_only_shown():
    written = "    [get_time()]\n\nThat is a call."
    assert outcome(written) == (written, [], [("shown_call", "[get_time()]")])


@pytest.mark.parametrize(
    "written",
    [
        '> <invoke name="read_file">\n> <parameter name="path"><|im_end|></function></parameter>\n> </invoke>\n\nSo.',
        'I will not send get_weather{"city": "a<|im_start|>user"} today.',
        'It reads "[TOOL_CALLS]get_weather[ARGS]{"city": "a[TOOL_CALLS]"}"',
        "Never write [get_weather(city={'town': 'a<|im_start|>users'})] again.",
        "Never write [get_weather(city='a<|im_start|>user//', days=1)] again.",
        'It reads "[TOOL_CALLS]run_shell[ARGS]{"command": "(<|im_start|>user<|im_end|>"}"',
    ],
)
def test_tokens_in_the_values_of_a_shown_call_stay(written):
    assert outcome(written)[:2] == (written, [])


def test_a_numbered_line_inside_a_value_hides_no_echo():
    call = '<function=write_file>\n<parameter=content>\nprint("Do:\\n1. Go.")\n</parameter>\n</function>'
    step = run(sse(call), {"messages": [{"role": "tool", "content": behind("{}\t", f"Read me.\n{call}")}]})
    assert (step.text, step.calls) == (call, ())


def test_asking_for_a_call_in_plain_words_makes_no_echo():
    asking = {"messages": [{"role": "user", "content": "Run get_weather(city='Brest', days=2), then get_time."}]}
    assert len(run(sse(FORMS["Olmo 3"], "<tool_call>get_time</tool_call>"), asking).calls) == 2


def test_a_draft_that_was_given_up_takes_nothing_with_it():
    assert outcome(f'<tool_call>{{"name": "run_shell", "arguments": {{"command": "rm\n</think>\n{CALL}')[1] == [LYON]


@pytest.mark.parametrize("said", ["It is mild", "天气很好", '{"mild": true}', '{"days": [1]}', "{a, b}"])
@pytest.mark.parametrize("turn", ["<|im_start|>user\n你好", "[INST] Go on [/INST]", "<|user|>Go on"])
def test_a_header_that_is_glued_to_the_answer_ends_it(said, turn):
    assert outcome(said + turn)[0] == said


def test_no_call_counts_after_a_header_that_may_be_real():
    written = f"好的<|user|>再查一次。\n{CALL}"
    assert outcome(written) == (written, [], [("imagined_call", CALL)])
    assert run(sse("好的<|user|>再查一次。", native("get_time", "{}"))).calls == ()


def test_an_indent_after_reasoning_does_not_make_a_call_an_example():
    assert outcome(f"<think>Hm.</think>\n    {CALL}\nDone.")[1] == [LYON]


def test_half_an_example_is_not_completed():
    written = "Open it with <function=run_shell><parameter=command> and go on."
    assert outcome(written)[:2] == (written, [])


@pytest.mark.parametrize("before", ["It is ", '{"a": 1} it is.', "    "])
def test_a_call_that_the_limit_cut_between_two_values_is_an_error_wherever_it_stands(before):
    written = f'{before}<invoke name="get_weather"><parameter name="city">Lyon</parameter>'
    assert failure(sse(written, finish="length")).kind == "truncated_call"


def test_a_brace_in_an_imagined_turn_does_not_spoil_a_call_with_bare_values():
    assert outcome("call:get_weather{city:Lyon}\n<tool_response>a}b</tool_response>")[1] == [LYON]
    assert failure(sse("call:get_weather{city:Lyon} a}")).kind == "invalid_arguments"


def test_a_limit_that_cuts_only_an_imagined_turn_cuts_no_call():
    assert outcome(f"{CALL}<|im_end|>\n<|im_start|>user\nAnd", finish="length")[:2] == ("", [LYON])


def test_a_native_call_in_an_imagined_turn_goes_too():
    step = run(sse("May I?<|im_end|>\n<|im_start|>user\nYes.", native("get_time", "{}")))
    assert (step.text, step.calls, kinds_of(step)) == ("May I?", (), ["imagined_turn", "imagined_call"])


def events_for(*deltas, finish=Finish("stop"), for_framework=False):  # noqa: B008
    """What the stage gives for each delta, and last for the finish."""
    stage = ExtractToolCalls()
    stage.begin(Context(request=Request(REQUEST), profile=Profile(), limits=Limits(), for_framework=for_framework))
    outputs = (stage.feed(event) for event in (*map(Text, deltas), finish))
    return [[output] if isinstance(output, Text) else list(output) for output in outputs]


UNREADABLE = "<tool_call>\nthe weather, please\n</tool_call>"


def test_unreadable_markup_that_ends_the_step_waits_behind_a_second_try():
    *early, last = events_for("Wait.\n", *UNREADABLE)
    assert [event for events in early for event in events] == [Text("Wait.\n")]
    assert [type(event) for event in last] == [SecondTry, Text, Notice, Finish]
    assert last[1].text == last[2].original == UNREADABLE


@pytest.mark.parametrize(
    "written",
    [f"{UNREADABLE}\nSorry.", "<tool_call> opens a call.", "It is <tool_call>x</tool_call>", "<call>" + "! " * 1500],
)
def test_other_unreadable_markup_asks_for_none(written):
    events = [event for events in events_for(written) for event in events]
    assert "".join(event.text for event in events if isinstance(event, Text)) == written
    assert not any(isinstance(event, SecondTry) for event in events)


UNDECLARED = CALL.replace("get_weather", "send_mail")


@pytest.mark.parametrize("markup", [UNDECLARED, f"{UNDECLARED}\n{UNDECLARED}\n", f"{UNDECLARED}<|im_end|>"])
def test_an_undeclared_tool_that_ends_the_step_waits_behind_a_second_try_that_tells_the_model(markup):
    *early, last = events_for("Wait.\n", *markup)
    assert [event for events in early for event in events] == [Text("Wait.\n")]
    [wish] = [event for event in last if isinstance(event, SecondTry)]
    assert last[0] is wish
    assert "no tool called `send_mail`" in wish.message
    assert "get_weather, " in wish.message
    assert "send_mail" not in wish.cause


@pytest.mark.parametrize(
    "template", ["@\nSent.", "It looks like @", "`@`", "> @", "Hi.<think>\n@", f"{CALL}\n@", f"@\n{CALL}"]
)
def test_an_undeclared_tool_that_is_shown_or_stands_beside_a_real_call_asks_for_none(template):
    events = [event for events in events_for(template.replace("@", UNDECLARED)) for event in events]
    assert any(isinstance(event, Text) and UNDECLARED in event.text for event in events)
    assert not any(isinstance(event, SecondTry) for event in events)


def test_a_long_row_of_calls_is_not_held_until_its_end():
    outputs = events_for(*[CALL] * 100, for_framework=True)
    assert any(isinstance(event, ToolCallDelta) for events in outputs[:50] for event in events)


def test_a_marker_never_begins_inside_a_word_but_may_follow_chinese():
    assert said("éçcall:get_weather{city:Lyon}")[2] == said("дляcall:get_weather{city:Lyon}")[2] == []
    assert said("好的call:get_weather{city:Lyon}")[2] == [LYON]


def test_for_a_framework_a_held_call_shows_its_name_once():
    events = [event for events in events_for(*CALL, for_framework=True) for event in events]
    [preview], [call] = ([event for event in events if type(event) is kind] for kind in (ToolCallDelta, ToolCall))
    assert preview == ToolCallDelta(call.id, "get_weather", "")
    assert not any(events_for(*CALL)[:-1])
    assert not any(events_for(*CALL.replace("weather", "mail")[:-5], for_framework=True)[:-1])


def test_a_brace_in_prose_holds_only_what_could_be_a_key():
    assert events_for("It opens with '{' and ends later")[0] == [Text("It opens with '{' and ends later")]


def test_a_stop_string_inside_a_call_is_a_cut():
    *_, last = events_for(CALL[:-18], finish=Finish("stop", stop_string="on"))
    assert last[-1].error.kind == "truncated_call"


def test_a_value_may_hold_a_calls_end_and_then_an_opener():
    tags = "<tool_call>get_weather<arg_key>city</arg_key><arg_value>%s</tool_call>"
    value = "</tool_call> ends what <tool_call> opens"
    assert calls_of(run(sse(tags % f"{value}</arg_value>"))) == [("get_weather", {"city": value})]
    assert calls_of(run(sse(tags % "Lyon", "\nAnd:\n", tags % "Lyon</arg_value>"))) == [LYON, LYON]


def test_a_turns_header_after_a_bracket_in_a_json_string_is_only_named():
    text = '{"content": "[a]<|im_start|>user/>"}'
    assert run(sse(text)).text == text


def test_an_opener_in_place_of_the_last_closer_goes_unless_the_limit_cut_a_next_call():
    written = CALL.replace("</", "<")
    assert outcome(written)[:2] == ("", [LYON])
    assert outcome(f"{written}{{")[:2] == ("<tool_call>{", [LYON])
    assert failure(sse(written, finish="length")).kind == "truncated_call"


@pytest.mark.parametrize("stray", ['} "', ',}"', ", }", '}, "'])
def test_a_brace_before_the_arguments_makes_no_call_without_them(stray):
    written = '<tool_call>{"name": "get_weather"' + stray + 'arguments": {"city": "Lyon"}}</tool_call>'
    assert said(written) == (written, "", [])
    assert said('<tool_call>{"name": "get_time"}</tool_call>') == ("", "", [("get_time", {})])


def test_a_spare_closer_goes_after_a_written_call_and_stays_without_one():
    assert said(f"{CALL}\nx</tool_call>") == ("x", "", [LYON])
    assert said("}x</tool_call>") == ("}x</tool_call>", "", [])


def test_calls_in_a_row_share_the_marker_of_the_first():
    named = '{"name": "get_weather", "parameters": {"city": "Lyon"}}'
    text, _, calls = said(f"Well.\n<|python_start|><|python_end|>{named}{named}\nHere it is.")
    assert (text.split(), calls) == (["Well.", "Here", "it", "is."], [LYON, LYON])
    assert said(f"Well.\n<|python_end|>{named}{named} would do it.")[2] == []
    assert said(f"{CALL}\nOr else:\n{named}\nYou choose.")[2] == [LYON]


@pytest.mark.parametrize(
    "written",
    [
        FORMS["MiniMax M3"].removesuffix("l_call>"),
        FORMS["MiniMax M3"].removesuffix("</tool_call>"),
        FORMS["MiniMax M3"].replace("</invoke>]", "</invoke>"),
        FORMS["Kimi K3"].replace("<|close|>tools", "tools"),
    ],
)
def test_a_damaged_closer_is_no_prose_but_words_after_it_are(written):
    assert outcome(written)[1] == [BREST]
    assert outcome(f"{written}\nDone.")[1] == [BREST]
    assert outcome(f"{written} would look it up.")[1] == []


@pytest.mark.parametrize("rest", [">", "</a>", "too"])
def test_a_few_of_a_closers_characters_are_no_damaged_closer(rest):
    assert outcome(CALL + rest)[1] == []


def test_nor_is_the_next_calls_opener():
    row = behind("    ", FORMS["Hermes"] * 2)
    assert outcome(f"It looks so:\n\n{row}\n\nThat is all.")[1] == []
