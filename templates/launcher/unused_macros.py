"""Showing, without the preprocessor, that the macros in which two compiles differ can have no effect.

A macro acts only if its name turns up as a token. It is then either written in one of the files, or pasted
together with ## from tokens that are. Where neither can be, the one compile's result is the other's.
"""

from __future__ import annotations

import hashlib
import re
from functools import lru_cache

from depfiles import prerequisites
from notes import recall, remember

# Other names may mean something to the compiler's own macros, and other values may not be well-formed.
_PLAIN_MACRO = re.compile(r'-[DU]([A-Z][A-Z0-9_]*)(?:=(?:[\w.+-]*|"[\w .+/:-]*"))?', re.ASCII)
_NAME = re.compile(r"-[DU](\w*)")
_CAPITALS = r"\b[A-Z0-9_]+\b"
_FROM_THE_COMPILER = re.compile(r"\d\w*|U?L{0,2}|__\w+")  # what __LINE__, __INT64_C and their kind expand to
_SPLICE = r"(?:\\|\?\?/)[ \t]*(?:\r\n?|\n)"
_COMMENT_OR_LITERAL = r"""(?xs)
    //[^\r\n]* | /\*.*?\*/
  | ( \b(?:u8|[uUL])?R"([^\s(]*)\(.*?\)\2" | \b\d(?:'?\w|\.)* | "(?:\\.|[^"\\\r\n])*"? | '(?:\\.|[^'\\\r\n])*'? )
"""


def differing_names(macros: list[str], others: list[str]) -> set[str] | None:
    """Both lists hold -DNAME=VALUE and -UNAME. None if they differ in a way that is not simple to judge."""
    changed = [_PLAIN_MACRO.fullmatch(macro) for macro in set(macros) ^ set(others)]
    names = {match[1] for match in changed if match}
    rests = [[macro for macro in each if _name(macro) not in names] for each in (macros, others)]
    named = [[_name(macro) for macro in each if _name(macro) in names] for each in (macros, others)]
    is_simple = all(changed) and rests[0] == rests[1] and all(len(each) == len(set(each)) for each in named)
    return names if is_simple else None


def could_be_used(names: set[str], options: list[str], depfile: str) -> bool:
    """`options` is the compile's command line, and `depfile` lists every file that it read."""
    words = {
        word
        for option in options
        if _name(option) not in names
        for word in re.findall(_CAPITALS, f"{option} {option[2:]}", re.ASCII)
    }
    try:
        for path in prerequisites(depfile):
            content, file_words = _read(path)
            if any(name.encode() in content for name in names):
                return True
            words.update(file_words)
    except OSError:
        return True
    return any(_can_be_pasted(name, words) for name in names)


def _name(option: str) -> str | None:
    match = _NAME.match(option)
    return match[1] if match else None


@lru_cache(maxsize=None)
def _read(path: str) -> tuple[bytes, list[str]]:
    """The file, and its words in capitals. Those in strings count, since _Pragma turns a string into tokens."""
    with open(path, "rb") as file:
        content = file.read()
    key = f"words-{hashlib.sha256(content).hexdigest()}"
    words = recall(key)
    if words is None:
        text = re.sub(_SPLICE, "", content.decode("latin-1"))
        code = re.sub(_COMMENT_OR_LITERAL, lambda match: match[1] or " ", text, flags=re.ASCII)
        words = list(set(re.findall(_CAPITALS, code, re.ASCII)))
        remember(key, words)
    return content, words


def _can_be_pasted(name: str, words: set[str]) -> bool:
    cuts = [0]
    for end in range(1, len(name) + 1):
        if any(name[start:end] in words or _FROM_THE_COMPILER.fullmatch(name[start:end]) for start in cuts):
            cuts.append(end)
    return cuts[-1] == len(name)
