"""From raw output to the messages in it, and what of a message stays the same on another machine."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise

from orchestrator.core.text import printable

_NARROWEST_CONSOLE, _WIDEST_CONSOLE = 40, 250
_NEARBY_LINES = 8
_LONGEST_PARAGRAPH = 8000

# GCC's curly quotes, and what browsers and editors make of spaces.
_LOOKALIKES = str.maketrans("\u2018\u2019\u201c\u201d\xa0", "''\"\" ")
_PREFIX = re.compile(
    r"""(?: (?:[^\t]{1,80}+\t[^\t]{1,80}+\t)?                                   # gh run view --log
            \[?(?:\d{4}-\d\d-\d\d[T\ ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?Z?\]?\ ?  # a timestamp
          | [A-Za-z]{3}\ [\ \d]\d\ \d\d:\d\d:\d\d\ \S{1,64}+\ [^\s:]{1,64}+:\ ?   # the journal
          | [A-Za-z][\w.-]{0,60}[-_]\d{1,3}\ {1,20}+\|\ ?                       # Docker Compose
          | \d{1,4}\.\d\d\.\d{3}\.\d{3}\ [DIWE]\ ?                              # llama.cpp
          | [`*]{1,3}+(?=[\w/])                                                 # Markdown
          | \#\d{1,4}\ (?:\d{1,6}\.\d{1,3}\ ?)?                                 # BuildKit
          | \d{1,6}\.\d{1,3}\                                                   # BuildKit's summary
          | [\w.+-]{0,60}+>(?:\ |$)                                             # nix, or a quotation
          | \#\#\[error\]
        ){0,4}""",
    re.VERBOSE,
)
_NUMBERED_SOURCE = re.compile(r"\d{1,7} \|(?: |$)")
_CARET = re.compile(r"[~ ]*+\^[~ ]*+")
_TOOL_ERROR = re.compile(r"(?:^\S+|\d): (?:fatal )?error: ")
_VARIABLE = re.compile(r"[A-Z0-9]+_[A-Z0-9_]+")
_NEW_MESSAGE = re.compile(
    r"-- [A-Z]|\[ *\d+[%/]|#+ |```|FAILED: |CMake [EW]|time=|\S{1,200}:\d+:\d+: (?:warning|note): "
)
_OPENERS = ("not used by the project:", ": error:", "Available devices:")
_CMAKE_HEADINGS = ("CMake Error", "CMake Warning")


class Rejoined(str):
    """Two lines that may be one which a console wrapped. Only a match across the seam counts."""

    seam: int


def messages(lines: Iterable[str], *, unwrap: bool = False) -> Iterator[str]:
    """Yield each message, and with `unwrap` also the `Rejoined` lines."""
    rejoined: list[Rejoined] = []
    plain = map(_plain, _noting_wraps(lines, rejoined) if unwrap else lines)
    for message in _with_paragraphs(_without_quoted_source(plain)):
        yield message
        if rejoined:
            yield from rejoined
            rejoined.clear()
    yield from rejoined


def code_under(message: str, lines: Iterable[str]) -> str | None:
    """Return the numbered line of source that a compiler quoted under this message."""
    plain = (_plain(line).lstrip() for line in lines)
    return next((below for line, below in pairwise(plain) if line == message and _NUMBERED_SOURCE.match(below)), None)


def _noting_wraps(lines: Iterable[str], rejoined: list[Rejoined]) -> Iterator[str]:
    """Pass the lines on. One may be wrapped if no line near it is wider, and the next word would not have fitted."""
    widths: deque[int] = deque(maxlen=_NEARBY_LINES)
    above, chain = "", ""
    for line in lines:
        line = line.rstrip("\r\n")
        if len(above) >= _NARROWEST_CONSOLE // 2 and line.strip() and not _NEW_MESSAGE.match(line):
            width = max(widths, default=0)
            # A cut falls inside a word, or at a space that may be lost.
            glues = [""] * (len(above) >= width or widths.count(len(above)) > 1)
            glues += [" "] * (len(above) + len(line.split(None, 1)[0]) >= width)
        else:
            glues = []
        start = _plain(chain) + " " * chain.endswith(" ") if glues else ""
        for glue in glues:
            rejoined.append(
                Rejoined(f"{start.rstrip()} {printable(line).strip()}" if glue else start + printable(line))
            )
            rejoined[-1].seam = len(start)
        chain = (chain + glues[0] + line)[-_WIDEST_CONSOLE * 4 :] if glues else line
        above = line if len(line) <= _WIDEST_CONSOLE else ""
        widths.append(max(len(above), _NARROWEST_CONSOLE))
        yield line
        del rejoined[_NEARBY_LINES:]  # lines that are all dropped would pile up


def _plain(line: str) -> str:
    line = line.rstrip()
    if not (line.isascii() and line.isprintable()) or "^[" in line:  # most lines need no more than this test
        line = printable(line.translate(_LOOKALIKES)).rstrip()
    return _PREFIX.sub("", line, count=1)


def _without_quoted_source(lines: Iterable[str]) -> Iterator[str]:
    """A warning quotes code, and code holds error messages. The quotation has a line number, or a caret below it."""
    held = ""
    for line in lines:
        text = line.lstrip()
        if not text or _NUMBERED_SOURCE.match(text):
            continue
        if _CARET.fullmatch(text):
            line = ""
            if not _TOOL_ERROR.search(held):
                held = ""
        if held:
            yield held
        held = line
    if held:
        yield held


def _with_paragraphs(lines: Iterable[str]) -> Iterator[str]:
    """Every line, and after each wrapped message the whole of it: CMake wraps its text wherever it likes."""
    paragraph, depth = "", 0
    for line in lines:
        text = line.lstrip()
        indent = len(line) - len(text)
        if paragraph and len(paragraph) < _LONGEST_PARAGRAPH and (indent > depth or _goes_on(paragraph, text)):
            paragraph += f" {text[:_LONGEST_PARAGRAPH]}"
        else:
            if paragraph:
                yield paragraph
            opens = text.startswith(_CMAKE_HEADINGS) or text.endswith(_OPENERS)
            paragraph, depth = (text if opens else ""), indent
            if text.startswith("### "):  # a form's field reads as `### Name: value`
                paragraph = f"{text}:"
        yield text
    if paragraph:
        yield paragraph


def _goes_on(paragraph: str, text: str) -> bool:
    """Pasting often loses the indentation, but a colon still leads up to something, and a list is still a list."""
    if paragraph.endswith(":"):
        return not text.startswith(("--", "### ", "```", *_CMAKE_HEADINGS))
    return _VARIABLE.fullmatch(text) is not None


_MESSAGE = re.compile(r"(?:\berror: +|\bError at \S{1,300} \(\w{1,40}\): +|(?=undefined reference))(.{1,300})")
_SAYS_NOTHING = re.compile(r"command failed|exit (?:status|code)|exited.with|too many errors|failed building", re.I)
_VARYING = re.compile(r"[\w.+:\\/-]{0,300}[/\\]|:?\b(?:0x[0-9a-f]+|\d+)\b|['\"`]")


def stable_text(text: str) -> str:
    """Remove the folders, numbers and quotes that vary between machines and edits."""
    return " ".join(_VARYING.sub("", text).split())


def error_messages(lines: Iterable[str]) -> list[str]:
    """Return the stable text of each line's error message, leaving out those that only say that something failed."""
    found = (match[1] for line in lines if (match := _MESSAGE.search(line)) and not _SAYS_NOTHING.search(line))
    return list(dict.fromkeys(filter(None, map(stable_text, found))))
