"""Findings for a CI job that failed on the code."""

import posixpath
import re

from kraftbot.ci.lines import file_of, output_lines
from kraftbot.ci.signs import shipped_signs
from kraftbot.engine.excerpts import failure_finding
from kraftbot.engine.findings import Finding, new_finding, tag_of
from kraftbot.engine.logtext import abridged, clip, plain_lines, steady
from kraftbot.engine.places import places
from kraftbot.forges.protocol import Annotation, CiJob

# Actions checks a repository out in `<work folder>/<name>/<name>`.
_CHECKOUT = re.compile(r"(?<![^\s('\"])(?:file://)?(?:/[\w.-]++){1,5}?/([\w.-]++)/\1/")
_SOURCE_FILE = re.compile(r"(?!/|\.\./)[\w./ @+\[\]-]+\.[A-Za-z]\w{0,9}")
_NOT_OURS = re.compile(r"node_modules/|site-packages/|^[\w.-]+\.(?:com|org|net|io)$")


def job_findings(job: CiJob, log: str, task_path: str) -> list[Finding]:
    """Never empty. No tag depends on the job's name: which job of a matrix fails first varies."""
    annotations = [each for each in job.annotations if _is_telling(each)]
    located = [_from_annotation(each, job, task_path) for each in annotations if file_of(each)]
    if located:
        return list({(finding.tag, finding.line): finding for finding in located}.values())
    printed = "\n".join(line.text for line in output_lines(log))
    # The runner's errors are mostly in the log as well, but the server's never are.
    unlogged = [each.message for each in annotations if each.message not in printed]
    return [_from_log("\n".join([printed, *unlogged]), job, task_path)]


def _is_telling(annotation: Annotation) -> bool:
    boilerplate = shipped_signs().aftermath.match(annotation.message) and not file_of(annotation)
    return annotation.level == "failure" and not boilerplate


def _from_annotation(annotation: Annotation, job: CiJob, task_path: str) -> Finding:
    text = _CHECKOUT.sub("", "\n".join(plain_lines(annotation.message))).strip()
    lines = text.splitlines()
    summary = ": ".join(filter(None, [annotation.title, *lines[:1]])) or "failed"
    file = _repository_path(annotation.path or "")
    finding = new_finding(
        "critical",
        clip(f"`{job.name}`: {summary}", 600),
        task_path,
        file,
        (annotation.line or None) if file else None,
        detail=abridged(lines) if len(lines) > 1 else "",
        failure=True,
    )
    return finding.but(tag=tag_of(task_path, file, steady(f"{annotation.title}\n{text}")))


def _from_log(log: str, job: CiJob, task_path: str) -> Finding:
    why = f'failed at "{clip(job.failed_step, 100)}"' if job.failed_step else "failed"
    finding = failure_finding(task_path, job.name, why, _CHECKOUT.sub("", log))
    ours = [
        (file, line)
        for printed, line in places(finding.detail)
        if (file := _repository_path(printed))
        and _SOURCE_FILE.fullmatch(file)
        and not _NOT_OURS.search(file)
    ]
    if not ours:
        return finding
    # Of several failures, point at the one that the message names.
    named = [place for place in ours if place[0] in finding.message]
    file, line = min(named) if named else ours[0]
    return finding.but(file=file, line=line or None)


def _repository_path(printed: str) -> str | None:
    path = posixpath.normpath(_CHECKOUT.sub("", printed))
    return None if path.startswith("/") or path.partition("/")[0] in (".", "..") else path
