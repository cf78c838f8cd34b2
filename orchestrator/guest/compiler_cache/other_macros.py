"""Reusing an entry whose files are the same, but whose -D and -U options are not.

There are three proofs that the difference has no effect. The first reads raw bytes (spelling.py), and the other two
ask clang's preprocessor (preprocessed.py). No code of ours decides what is a comment or a directive.
"""

from __future__ import annotations

import re
from contextlib import suppress

from entries import Entries, Entry, Hit, Inputs, Output
from inputs import Files, files_read
from observation import ObservedRun, Uncacheable
from preprocessed import Preprocessed, can_preprocess, ignores_columns, preprocessing
from spelling import Spelling, find_spelling
from step import Step
from system import new_folder, read, write

# These put the macros themselves into the object, or bring tokens that no text file holds.
_BEYOND_THE_TEXT = ("-debug-info-macro", "-fembed-bitcode", "-include-pch", "-fmodule", "-fprebuilt-")
# Other names may mean something to the compiler's own macros, and other values may not be well-formed.
_PLAIN_MACRO = re.compile(r'-[DU]([A-Z][A-Z0-9_]*)(?:=(?:[\w.+-]*|"[\w .+/:-]*"))?', re.ASCII)


class OtherMacros:
    def __init__(self, step: Step, scratch: str, entries: Entries, files: Files) -> None:
        self._step = step
        self._scratch = scratch
        self._entries = entries
        self._files = files
        self._own_text: tuple[Preprocessed, Inputs] | None = None

    @property
    def may_compare(self) -> bool:
        return self._step.frontend is not None and not self._step.frontend.has(*_BEYOND_THE_TEXT)

    def distance(self, entry: Entry) -> int:
        return len(set(entry.macros) ^ set(self._step.macros))

    def are_never_spelt(self, entry: Entry) -> bool:
        """The first proof: the names that differ are in no file, whole or in pieces that ## could join."""
        return self._spelling(entry) is Spelling.ABSENT

    def ask_clang(self, entry: Entry) -> Hit | None:
        """On success the step gets an entry of its own, so that clang is asked only once."""
        step, output = self._step, self._entries.load_output(entry.output)
        if output is None or not can_preprocess(step.jobs[0]):
            return None
        may_compare_text = ignores_columns(step.jobs[0], output.files[""])
        # Where a name is written out it is mostly used, and poisoning it would be a wasted run.
        try_poison = self._spelling(entry) is not Spelling.WHOLE or not may_compare_text
        if try_poison and self._are_never_tokens(entry):
            return self._hit("macros", entry, output)
        with suppress(Uncacheable):
            if may_compare_text and (same := self._with_same_tokens(entry, output)):
                return self._hit("tokens", same, output)
        return None

    def _are_never_tokens(self, entry: Entry) -> bool:
        """The second proof: with the names poisoned, clang's preprocessor fails if it meets one as a token."""
        names = differing_names(self._step.macros, entry.macros)
        # Poison spares the bodies of macros that were defined before it, as clang's own and those of -D are.
        if not names or find_spelling(names, self._options(names), []) is Spelling.WHOLE:
            return False
        poison = f"{new_folder(self._scratch)}/poison.h"
        write(poison, f"#pragma GCC poison {' '.join(sorted(names))}\n".encode())
        others = [macro for macro in self._step.macros if _name(macro) not in names]
        with suppress(Uncacheable):
            self._preprocess(["-imacros", poison, *others])
            return True
        return False

    def _with_same_tokens(self, entry: Entry, output: Output) -> Entry | None:
        """The third proof: the parser would get the same tokens on the same lines, as when a flag only sets a macro
        that this file does not use. Returns the entry with all that this step's preprocessor read."""
        self._own_text = self._own_text or self._preprocess(list(self._step.macros))
        text, inputs = self._own_text
        tokens = text.digest(output.stderr)
        if tokens and not entry.tokens:
            entry = entry._replace(tokens=self._preprocess(list(entry.macros))[0].digest(output.stderr))
            self._add(entry)
        if not tokens or tokens != entry.tokens:
            return None
        inputs = tuple(dict(entry.inputs + inputs).items())
        return entry._replace(inputs=inputs, aliases=self._files.aliases(inputs))

    def _preprocess(self, options: list[str]) -> tuple[Preprocessed, Inputs]:
        """Raises Uncacheable if the preprocessor fails, or its text does not show all that the parser would get."""
        folder = new_folder(self._scratch)
        run = ObservedRun(self._step, self._scratch, is_confined=True)
        if run.wait(run.start(preprocessing(self._step.jobs[0], options, folder))):
            raise Uncacheable("it cannot be preprocessed")
        text, seen = Preprocessed(folder, read(run.stderr)), run.observation()
        if text.hides_macros:
            raise Uncacheable("a pragma names a macro")
        seen.outputs()
        self._files.forget()
        return text, seen.inputs(seen.uses, self._files)

    def _hit(self, way: str, entry: Entry, output: Output) -> Hit | None:
        if not self._files.hold(entry.inputs, entry.aliases):  # a file changed while clang was asked
            return None
        self._add(entry._replace(macros=self._step.macros))
        return Hit(way, self._step.key, entry.output, output)

    def _add(self, entry: Entry) -> None:
        with suppress(OSError):
            self._entries.add(self._step.key, entry)

    def _spelling(self, entry: Entry) -> Spelling:
        names = differing_names(self._step.macros, entry.macros)
        return Spelling.WHOLE if names is None else find_spelling(names, self._options(names), files_read(entry.inputs))

    def _options(self, names: set[str]) -> list[str]:
        """The command line, less the macros in question."""
        words = [*self._step.macros, *self._step.jobs[0].split_macros()[0].words]
        return [word for word in words if _name(word) not in names]


def differing_names(macros: tuple[str, ...], others: tuple[str, ...]) -> set[str] | None:
    """Both lists hold -DNAME=VALUE and -UNAME. None if they differ in a way that is not simple to judge."""
    changed = [_PLAIN_MACRO.fullmatch(macro) for macro in set(macros) ^ set(others)]
    names = {match[1] for match in changed if match}
    rests = [[macro for macro in each if _name(macro) not in names] for each in (macros, others)]
    named = [[_name(macro) for macro in each if _name(macro) in names] for each in (macros, others)]
    is_simple = all(changed) and rests[0] == rests[1] and all(len(each) == len(set(each)) for each in named)
    return names if is_simple else None


def _name(option: str) -> str | None:
    match = re.match(r"-[DU](\w*)", option) if option.startswith(("-D", "-U")) else None
    return match[1] if match else None
