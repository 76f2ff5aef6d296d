"""The report's plots, as SVG. Users' text goes into legends in the page, where the reader's own fonts show it."""

import base64
import io
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np

from orchestrator.wording import printable, rounded

# Okabe and Ito's colours, which most colour-blind readers can tell apart, and then other shapes.
_COLOURS = ("#555555", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_SHAPES = (("o", "●"), ("s", "■"), ("^", "▲"), ("D", "◆"))
_STYLE: Any = {"svg.hashsalt": "", "svg.fonttype": "none", "font.size": 11, "text.parse_math": False}
_WIDTH = 4.4  # in inches, at which the text is 12 px high on a page of 390 px
_LETTERS_AN_INCH = 9


class Mark(NamedTuple):
    name: str
    colour: str
    shape: str
    symbol: str


class Plot(NamedTuple):
    title: str
    image: str  # a data URL
    legend: list[Mark]


class Series(NamedTuple):
    mark: Mark
    x: Sequence[Any]
    y: Sequence[float]
    spread: Sequence[float] | None = None


def marks(names: Sequence[str]) -> dict[str, Mark]:
    return {
        name: Mark(name, _COLOURS[i % len(_COLOURS)], *_SHAPES[i // len(_COLOURS) % len(_SHAPES)])
        for i, name in enumerate(names)
    }


@contextmanager
def chart(x_label: str, y_label: str, height: float = 3.3) -> Iterator[Any]:
    """The axes of a new plot. Call `image` before leaving the block."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        axes = Figure(figsize=(_WIDTH, height), layout="constrained").subplots()
        axes.set(xlabel=_wrapped(x_label, _WIDTH - 1), ylabel=_wrapped(y_label, height - 0.3), axisbelow=True)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#eeeeee")
        yield axes


def image(axes: Any) -> str:
    """The plot as a data URL."""
    _fix_ticks(axes)
    stream = io.BytesIO()
    axes.figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"


def _wrapped(text: str, inches: float) -> str:
    return "\n".join(textwrap.fill(printable(line), int(inches * _LETTERS_AN_INCH)) for line in text.split("\n"))


def _fix_ticks(axes: Any) -> None:
    """Keeps the ticks of a first layout, and only every second or later one where their labels would touch.

    Left free, they could change after the margins were made for them, and push an axis label off the plot.
    """
    axes.figure.draw_without_rendering()
    for axis in (axes.xaxis, axes.yaxis):
        low, high = sorted(axis.get_view_interval())
        ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
        boxes = {place: label.get_window_extent().padded(3) for place, label in ticks if low <= place <= high}
        step = next(n for n in count(1) if not any(a.overlaps(b) for a, b in pairwise([*boxes.values()][::n])))
        axis.set_ticks([*boxes][::step])


def trade_off(title: str, others: list[Series], selected: list[Series]) -> Plot:
    with chart("Average accuracy (%)", "Worst-group accuracy (%)") as axes:
        for own, filled in ((others, False), (selected, True)):
            for mark, x, y, _ in own:
                face = mark.colour if filled else "none"
                axes.scatter(x, y, s=30, marker=mark.shape, facecolors=face, edgecolors=mark.colour, alpha=0.85)
        return Plot(title, image(axes), list(dict.fromkeys(series.mark for series in (*selected, *others))))


def curves(title: str, x_label: str, y_label: str, lines: list[Series]) -> Plot:
    """Lines over a setting. Its values stand evenly apart, since a grid is often geometric."""
    values = sorted({value for line in lines for value in line.x})
    with chart(x_label, y_label, height=3) as axes:
        for i, (mark, x, y, spread) in enumerate(lines):
            places = [values.index(value) + 0.1 * (i - (len(lines) - 1) / 2) / len(lines) for value in x]
            axes.errorbar(places, y, spread, color=mark.colour, marker=mark.shape, markersize=5, capsize=2)
        axes.set_xticks(range(len(values)), [rounded(each) if values[8:] else f"{each:g}" for each in values])
        axes.margins(x=0.1)
        return Plot(title, image(axes), [line.mark for line in lines])


def scatter(
    title: str, x_label: str, y_label: str, clouds: list[Series], ringed: list[tuple[Any, float]], log: bool
) -> Plot:
    """Points over a setting, on its own scale. No line joins them, since their other settings may differ."""
    from matplotlib import ticker

    # Values that are words go down the side, where each has a line or several.
    words = {value: _wrapped(value, 2) for value in clouds[0].x if isinstance(value, str)}
    lines = len(words) * max((word.count("\n") + 2 for word in words.values()), default=0)

    def placed(x: Sequence[Any], y: Sequence[float]) -> tuple[Sequence[Any], Sequence[Any]]:
        return (y, [words[value] for value in x]) if words else (x, y)

    labels = (_wrapped(y_label, 2), x_label) if words else (x_label, y_label)
    with chart(*labels, height=max(3, 1 + 0.2 * lines)) as axes:
        for mark, x, y, _ in clouds:
            axes.scatter(*placed(x, y), s=22, marker=mark.shape, color=mark.colour, lw=1)
        for at, score in ringed:
            axes.scatter(*placed([at], [score]), s=170, facecolors="none", edgecolors="black")
        axes.margins(0.08)
        if words:
            axes.set_ylim(len(words) - 0.5, -0.5)
        elif log:
            axes.set_xscale("log")
            low, high = axes.get_xlim()
            if high / low < 5:
                axes.xaxis.set_major_locator(ticker.MaxNLocator(5))
            elif high / low < 200:
                axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axes.xaxis.set_major_formatter("{x:g}")  # the default labels are TeX, which is turned off
            axes.minorticks_off()
        ring = [Mark("selected", "black", "o", "◯")] if ringed else []
        return Plot(title, image(axes), [*(cloud.mark for cloud in clouds), *ring])


def embedding_map(
    title: str, embeddings: np.ndarray, labels: np.ndarray, classes: list[str], errors: np.ndarray, outliers: np.ndarray
) -> Plot:
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    tsne = TSNE(perplexity=min(30, (len(labels) - 1) / 3), max_iter=500, init="random", random_state=0)
    with threadpool_limits(1):  # on a busy machine, its threads would spend ten times as long waiting for each other
        points = tsne.fit_transform(embeddings)
    style = marks(["", *(f"{label}" for label in range(len(classes)))])  # the first colour is the baseline's grey
    legend = {label: style[f"{label}"]._replace(name=classes[label]) for label in np.unique(labels).tolist()}
    with chart("", "", height=4) as axes:
        for label, mark in legend.items():
            for rows, shape, alpha in ((~errors, mark.shape, 0.35), (errors, "x", 1)):
                axes.scatter(
                    *points[rows & (labels == label)].T, s=16, color=mark.colour, marker=shape, alpha=alpha, lw=1
                )
        axes.scatter(*points[outliers].T, s=80, facecolors="none", edgecolors="black", lw=0.8)
        axes.axis("off")
        keys = [Mark("error", "black", "x", "✕"), *[Mark("outlier", "black", "o", "◯")] * bool(outliers.any())]
        return Plot(title, image(axes), [*list(legend.values())[:20], *keys])
