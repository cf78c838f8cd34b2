"""A command line, and the few questions that the launcher asks about one."""

from __future__ import annotations

import os

_JOINED_OUTPUT = ("-output=", "-outputs=")  # as clang-offload-bundler takes it


class Job:
    """One program, with its arguments."""

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self._text = "\0".join(["", *words])  # a frontend has hundreds of words, and is asked dozens of questions

    def value(self, option: str) -> str | None:
        return self.words[self.words.index(option) + 1] if option in self.words[:-1] else None

    def has(self, *prefixes: str) -> bool:
        return any(f"\0{prefix}" in self._text for prefix in prefixes)

    def mentions(self, path: str) -> bool:
        return path in self._text

    def without(self, *options: str) -> Job:
        """A copy that lacks these options, each of which takes a value."""
        pairs = zip(["", *self.words], self.words)
        return Job([word for before, word in pairs if before not in options and word not in options])

    def with_value(self, option: str, value: str) -> Job:
        """A copy in which this option, if it is there, has `value` in place of what `self.value` gives."""
        old = (option, self.value(option))
        return Job([value if pair == old else pair[1] for pair in zip(["", *self.words], self.words)])

    def writing_to(self, path: str) -> Job:
        """A copy with another output file."""
        return Job([_redirected(before, word, path) for before, word in zip(["", *self.words], self.words)])

    def replacing(self, old: str, new: str) -> Job:
        return Job([word.replace(old, new) for word in self.words])

    def split_macros(self) -> tuple[Job, tuple[str, ...]]:
        """A frontend job without its macros, and those as -DNAME=VALUE and -UNAME."""
        if not self.is_frontend:
            return self, ()
        pairs = zip(self.words, self.words[1:])
        return self.without("-D", "-U"), tuple(option + value for option, value in pairs if option in ("-D", "-U"))

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0])

    @property
    def is_frontend(self) -> bool:
        return self.words[1:2] == ["-cc1"]

    @property
    def has_warnings_as_errors(self) -> bool:
        # The driver adds the one exception to every HIP device compile.
        return any(word.startswith("-Werror") and word != "-Werror=atomic-alignment" for word in self.words)

    @property
    def output(self) -> str:
        joined = (word.partition("=")[2] for word in self.words if word.startswith(_JOINED_OUTPUT))
        return self.value("-o") or next(joined, "")


def _redirected(before: str, word: str, path: str) -> str:
    if word.startswith(_JOINED_OUTPUT):
        return f"{word.partition('=')[0]}={path}"
    return path if before == "-o" else word
