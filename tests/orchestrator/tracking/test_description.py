import html

from hypothesis import given
from hypothesis import strategies as st

from orchestrator.report.pages import markdown
from orchestrator.tracking.description import LONGEST, card_description


@given(st.lists(st.sampled_from([*"\\`*[]<>|&$#_:; a", ":smile:", "&amp;", "http://"])).map("".join))
def test_users_text_reaches_the_ui_whole_and_without_markup(text):
    shown = card_description(f"---\ntags: [a]\n---\n\nx {markdown(text)}")
    assert html.unescape(shown) == f"x {text}"
    assert not [mark for mark in (*"\\`*[]<>|$", ":smile:", "://") if mark in shown]


def test_a_long_card_keeps_whole_lines_and_says_where_the_rest_is():
    *rows, _, ending = (shown := card_description("| a group | 12 |\n" * 999)).splitlines()
    assert (set(rows), "README.md" in ending) == ({"| a group | 12 |"}, True)
    assert LONGEST - 20 < len(shown) <= LONGEST
