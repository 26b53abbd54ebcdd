import pytest

from streamkit.survey.difference import pieces

MANY = "a line\n" * 5000
CHANGES = {
    # rule: before, after, the pieces that differ
    "equal texts have no change": ("It is noon.", "It is noon.", []),
    "a word is marked, and not its line": ("It is noon.", "It was noon.", [("is", "was")]),
    "what is removed at the start": ("<think>Hm</think>Yes.", "Yes.", [("<think>Hm</think>", "")]),
    "all is new": ("", "Yes.", [("", "Yes.")]),
    "a repeat is not shared twice": ("Go. Go. ", "Go. ", [("Go. ", "")]),
    "a long text keeps its precision": (f"{MANY}'a'\n{MANY}", f'{MANY}"a"\n{MANY}', [("'", '"'), ("'", '"')]),
    "a very long change is marked whole": (
        "a " * 5000 + "a",
        "b " * 5000 + "b",
        [("a " * 5000 + "a", "b " * 5000 + "b")],
    ),
}


@pytest.mark.parametrize(("before", "after", "changes"), CHANGES.values(), ids=list(CHANGES))
def test_the_pieces_mark_the_change_and_give_both_texts_back(before, after, changes):
    found = pieces(before, after)
    assert [piece for piece in found if not piece.is_same] == changes
    assert ("".join(piece.before for piece in found), "".join(piece.after for piece in found)) == (before, after)
