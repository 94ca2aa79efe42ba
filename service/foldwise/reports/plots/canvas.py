"""The look of every plot, and turning a figure into bytes."""

import io
import threading
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

Format = Literal["svg", "png"]
BLUE, ORANGE, GREY = "#2563a8", "#d9640d", "#8a919c"
WINNER: dict[str, Any] = {"marker": "*", "s": 190, "color": ORANGE, "ec": "white", "zorder": 5}
MAX_TICKS = 25

_WIDE_FONTS = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Hiragino Sans", "Microsoft YaHei",
    "Malgun Gothic", "Arial Unicode MS",
)  # fmt: skip
_STYLE = {
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#e6e8eb",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, so the reader's own fonts draw any script
    "svg.hashsalt": "foldwise",  # equal plots are equal bytes
    "text.parse_math": False,  # a `$` in a label is a dollar sign
}
# matplotlib reads those settings only from one table per process.
_ONE_AT_A_TIME = threading.Lock()


def render(paint: Callable[["Figure"], None], title: str, format: Format) -> bytes:
    """Paint a new figure. matplotlib is imported here, as it is slow to import."""
    from matplotlib import font_manager, rc_context
    from matplotlib.figure import Figure

    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *(font for font in _WIDE_FONTS if font in installed), "sans-serif"]
    style: Any = _STYLE | {"font.family": fonts}
    picture = io.BytesIO()
    with _ONE_AT_A_TIME, rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(8, 5), layout="constrained")
        figure.suptitle(short(title, 80))
        paint(figure)
        figure.savefig(picture, format=format, dpi=120, metadata={"Date": None})
    return picture.getvalue()


def short(label: object, width: int = 26) -> str:
    """One printable line of about `width` Latin letters. The middle goes, as ends tell more."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    if len(text) + wide <= width:
        return text
    keep = width * len(text) // (len(text) + wide) - 1
    return f"{text[: keep - keep // 2]}…{text[-(keep // 2) :]}"


def name_ticks(axis: "Axis", labels: Sequence[object], room: int = 60) -> None:
    """Label positions 0, 1, ...: thinned if many, slanted if wider than `room` letters in all."""
    positions = range(0, len(labels), -(-len(labels) // MAX_TICKS))
    texts = [short(labels[position]) for position in positions]
    crowded = axis.axis_name == "x" and (max(map(len, texts)) + 1) * len(texts) > room  # type: ignore[attr-defined]
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(positions, texts, **slant)


def plain_log_ticks(axis: "Axis") -> None:
    """Write 0.01, since the usual powers of ten need the maths parser."""
    from matplotlib.ticker import LogLocator, NullFormatter

    low, high = axis.get_data_interval()
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def legend(figure: "Figure", **options: Any) -> None:
    """Under the plot, where it covers nothing."""
    figure.legend(**{"loc": "outside lower center", "ncols": 4} | options)
