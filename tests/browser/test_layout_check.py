"""The check of pages finds each fault that it is there for."""

import base64
import io

import pytest

from orchestrator.report import drawing

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]


def chart(ticks, width=358):
    """A plot that is saved without the care that `drawing.image` takes."""
    with drawing.chart("x", "y") as axes:
        axes.set_xticks(range(ticks), [f"label {i}" for i in range(ticks)])
        axes.figure.savefig(stream := io.BytesIO(), format="svg")
    return f'<img width="{width}" src="data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}">'


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ('<p style="width: 500px">wide</p>', "page overflows"),
        ('<div style="overflow: auto"><table width="500"><td>scrolls</table></div>', "clipped: scrolls"),
        ('<p style="width: 2em; overflow: hidden; white-space: nowrap">cut off here</p>', "clipped: cut off"),
        ('<p style="height: 5px; overflow: hidden">too low</p>', "clipped: too low"),
        ('<p>under</p><p style="margin-top: -30px">over</p>', "overlap: under | over"),
        ('<p style="font-size: 9px">tiny</p>', "too small: tiny"),
        ('<table width="30"><td style="overflow-wrap: anywhere">100.00</table>', "broken word: 100.00"),
        ('<details><p style="font-size: 9px">folded</p></details>', "too small: folded"),
    ],
)
def test_it_finds_a_fault_of_the_page(layout_faults, body, fault):
    assert any(fault in each for each in layout_faults(f"<!doctype html>{body}", [390]))


def test_it_reads_the_labels_inside_a_chart(layout_faults):
    assert layout_faults(f"<!doctype html><p>Fine</p>{chart(3)}", [390]) == []
    assert "390 px, overlap: label 0 | label 1" in layout_faults(f"<!doctype html>{chart(12)}", [390])
    assert "390 px, too small: label 0" in layout_faults(f"<!doctype html>{chart(3, width=200)}", [390])
