"""Running clang's jobs one by one, so that each GPU target and the host have cache entries of their own."""

from __future__ import annotations

import os

from cache import Cache
from host_object import PLACEHOLDER, embed_bundle
from job import Job
from step import Step
from system import HERE, JobFailed, new_name, read, run, write

DEVICE_LINKER = "ROCM_MATRIX_DEVICE_LINKER"
"""The variable that names the real linker for ld.lld in this folder."""

_BUNDLERS = ("offload-bundler", "offload-packager", "offload-binary")
_EMBEDDING_OPTION = "-fembed-offload-object="
# These make the host's code depend on the size or the bytes of what it embeds.
_READS_THE_BUNDLE = ("-fsanitize=", "-mcmodel=", "-fembed-bitcode")


class SplitCompile:
    def __init__(self, cache: Cache, scratch: str) -> None:
        self.stdout = self.stderr = b""
        self._scratch = scratch
        self._cache = cache
        self._made: list[str] = []
        """The temporary files that the jobs hand to one another."""
        self._unwritten: dict[str, bytes] = {}
        """Those that steps made. They go to disk only for a job that really runs."""

    def run(self, jobs: list[Job]) -> None:
        """Raises JobFailed. The messages of the jobs before that one are kept."""
        groups, independent = self._arrange(jobs)
        triples = [job.value("-triple") or "" for job in jobs if "-fcuda-is-device" in job.words]
        self._cache.prepare(list(independent.values()))
        for group in groups:
            job = group[0]
            if any(name in job.program for name in _BUNDLERS) and not job.has("-unbundle", "--unbundle"):
                self._bundle(job)
            elif not job.is_frontend:
                # LLVM 24 renames the architecture from amdgcn to amdgpu.
                self._run_uncached(job, only_for_amd_gpus=all(each.startswith("amdg") for each in triples))
            elif bundle_file := self._replaceable_bundle(job):
                self._compile_around_placeholder(job, bundle_file, independent.get(job))
            else:
                self._finish(independent.get(job) or self._compile_step(group, self._given(job)), group[-1].output)

    def first_steps(self, jobs: list[Job]) -> list[Step]:
        """The compiles that `run` would begin with."""
        return list(self._arrange(jobs)[1].values())

    def link(self, linker: Job) -> None:
        """The new offload driver generates code here, in a linker that clang-linker-wrapper starts for each target."""
        folder, temporary = new_name(self._scratch), f"{os.environ['TMPDIR']}/"
        given = {word: read(word) for word in linker.without("-o").words if word.startswith(temporary)}
        target = next((word.rpartition("=")[2] for word in linker.words if "mcpu=" in word), "")
        step = Step([linker.writing_to(f"{folder}/product")], folder, target, planned=True, kind="link", given=given)
        self._finish(step, linker.output)

    def _arrange(self, jobs: list[Job]) -> tuple[list[list[Job]], dict[Job, Step]]:
        self._made = [job.output for job in jobs[:-1] if job.output.startswith(f"{self._scratch}/")]
        groups = self._grouped(jobs)
        # With -save-temps, the jobs hand files on in the working folder.
        return groups, self._independent_steps(groups) if len(self._made) == len(jobs) - 1 else {}

    def _grouped(self, jobs: list[Job]) -> list[list[Job]]:
        """Each job by itself, but a frontend goes with the linker of its target."""
        groups, waiting = [], list(jobs)
        while waiting:
            job = waiting.pop(0)
            if "-fcuda-is-device" in job.words and any(other.value("-dependency-file") for other in waiting):
                job = job.without("-dependency-file")  # a later pass overwrites it
            is_linked = waiting and "lld" in waiting[0].program and self._temporary_inputs(waiting[0]) == [job.output]
            groups.append([job, waiting.pop(0)] if job.is_frontend and is_linked else [job])
        return groups

    def _independent_steps(self, groups: list[list[Job]]) -> dict[Job, Step]:
        """The compiles that need nothing from another job, by their frontends."""
        steps = {}
        for group in groups:
            if (job := group[0]).is_frontend:
                bundle_file = self._replaceable_bundle(job)
                given = {bundle_file: PLACEHOLDER} if bundle_file else {}
                if self._temporary_inputs(job) == list(given):
                    steps[job] = self._compile_step(group, given)
        return steps

    def _bundle(self, job: Job) -> None:
        folder, given = new_name(self._scratch), self._given(job)
        step = Step(
            [job.writing_to(f"{folder}/product")], folder, job.program, planned=True, kind="bundle", given=given
        )
        self._finish(step, job.output)

    def _replaceable_bundle(self, job: Job) -> str | None:
        """The file of GPU code that a host compile embeds, if a placeholder can stand for it."""
        embedded = (word[len(_EMBEDDING_OPTION) :] for word in job.words if word.startswith(_EMBEDDING_OPTION))
        bundle_file = job.value("-fcuda-include-gpubinary") or next(embedded, None)
        is_replaceable = bundle_file in self._made and "-emit-obj" in job.words and not job.has(*_READS_THE_BUNDLE)
        return bundle_file if is_replaceable else None

    def _compile_around_placeholder(self, job: Job, bundle_file: str, step: Step | None) -> None:
        """One host compile then serves every list of targets."""
        given, messages = self._given(job), (self.stdout, self.stderr)
        host = self._product(step or self._compile_step([job], {**given, bundle_file: PLACEHOLDER}))
        if whole := embed_bundle(host, given[bundle_file]):
            self._keep(job.output, whole)
        else:
            self.stdout, self.stderr = messages
            self._finish(self._compile_step([job], given), job.output)

    def _compile_step(self, jobs: list[Job], given: dict[str, bytes]) -> Step:
        """`jobs` are a frontend and, under the old offload driver, the linker of its target."""
        folder, frontend = new_name(self._scratch), jobs[0]
        renamed = [frontend.writing_to(f"{folder}/product")]
        if len(jobs) > 1:
            middle = f"{folder}/object"
            linker = Job([middle if word == jobs[0].output else word for word in jobs[1].words])
            renamed = [frontend.writing_to(middle), linker.writing_to(f"{folder}/product")]
        side = frontend.value("-target-cpu") if "-fcuda-is-device" in frontend.words else "the host"
        return Step(renamed, folder, f"{frontend.words[-1]} for {side}", given=given, planned=True)

    def _finish(self, step: Step, destination: str) -> None:
        self._keep(destination, self._product(step))

    def _product(self, step: Step) -> bytes:
        output = self._cache.run(step)
        self.stdout += output.stdout
        self.stderr += output.stderr
        return output.files[""]

    def _keep(self, path: str, content: bytes) -> None:
        if path in self._made:
            self._unwritten[path] = content
        else:
            write(path, content)

    def _run_uncached(self, job: Job, *, only_for_amd_gpus: bool) -> None:
        os.makedirs(self._scratch, exist_ok=True)
        for path, content in self._unwritten.items():
            write(path, content)
        words, env = job.words, {**os.environ, "TMPDIR": self._scratch}
        linker = os.path.join(os.path.dirname(words[0]), "ld.lld")
        chooses_linker = any("ld-path" in word or "use-ld" in word for word in words)
        wraps_linker = "linker-wrapper" in job.program and os.path.exists(linker) and _passes_options(job)
        if wraps_linker and only_for_amd_gpus and not chooses_linker:
            # With no triple in front, the option reaches every device link, however the driver spells its triple.
            words = [words[0], f"--device-compiler=--ld-path={HERE}/ld.lld", *words[1:]]
            env[DEVICE_LINKER] = linker
        done = run(words, env)
        if done.returncode:
            raise JobFailed(done.returncode, done.stdout, done.stderr)
        self.stdout += done.stdout
        self.stderr += done.stderr

    def _given(self, job: Job) -> dict[str, bytes]:
        unwritten = self._unwritten
        return {path: unwritten[path] if path in unwritten else read(path) for path in self._temporary_inputs(job)}

    def _temporary_inputs(self, job: Job) -> list[str]:
        return [path for path in self._made if path != job.output and job.mentions(path)]


def _passes_options(wrapper: Job) -> bool:
    """Whether it knows --device-compiler, which is older than --should-extract."""
    return wrapper.has("--device-compiler=", "--should-extract=")
