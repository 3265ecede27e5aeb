"""What `explain` writes: a slide, an animation, or the worked solution as Markdown or LaTeX."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from rgbconv_cli.commands.explain.filter import ConvFilter
from rgbconv_cli.commands.explain.records import Explanation, WorkedSolution
from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.output import Output
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.atomic import STDOUT, is_stream, writing
from rgbconv_cli.output.destination import with_stdout_named
from rgbconv_cli.output.protection import protect
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.spelling import spell

_PICTURE_FORMATS = ("png", "gif")
_TEXT_FORMATS = ("md", "tex")
_FORMATS = (*_PICTURE_FORMATS, *_TEXT_FORMATS)
_WHAT_IS_WRITTEN = "explain writes a slide, an animation, Markdown or LaTeX"


class ExplanationFile(NamedTuple):
    """Where an explanation goes. A text without a path is only returned."""

    path: str | None
    format: str


def choose_destination(request: Request, inputs: Iterable[Source | str]) -> ExplanationFile | None:
    """Find the file and the format that are asked for. Wrong ones are refused before any work."""
    output = request.output
    path = with_stdout_named(output.output) if output.output else None
    format = _choose_format(path, output.format if "format" in output.given else None)
    if not format:
        return None
    if format in _PICTURE_FORMATS:
        if request.question.at == "all":
            raise UsageError(
                f"{spell('at', 'all')} is written as text, and a picture explains one value",
                f"Use {spell('output', 'solution.md')}, or one position such as "
                f"{spell('at', (0, 0))}.",
            )
        if not path:
            raise UsageError(
                f"{spell('format', format)} needs a file",
                f"Add {spell('output', f'slide.{format}')}.",
            )
    if path:
        protect(path, inputs)
    else:
        request.reporting.refuse(
            f"with {spell('format', format)}, since both would be printed",
            "json",
            fix=f"Leave one out, or add {spell('output', f'solution.{format}')}.",
        )
    return ExplanationFile(path, format)


def _choose_format(path: str | None, stated: str | None) -> str | None:
    """Take the format that is stated, or else that of the file's name. A stream gets a GIF."""
    if stated and stated not in _FORMATS:
        raise UsageError(
            f"{spell('format', stated)}: {_WHAT_IS_WRITTEN}", "Use md, tex, png or gif."
        )
    if not path:
        return stated
    extension = os.path.splitext(path)[1].lower().removeprefix(".")
    if extension not in _FORMATS:
        if path == STDOUT or is_stream(path):
            return stated or "gif"
        raise UsageError(
            f"{spell('output', path)}: {_WHAT_IS_WRITTEN}",
            "End the name in .png or .gif for a picture, or in .md or .tex for text.",
        )
    if stated not in (None, extension):
        raise UsageError(
            f"{spell('output', path)} and {spell('format', stated)} disagree", "Leave one out."
        )
    return extension


def deliver(
    record: Explanation | WorkedSolution,
    destination: ExplanationFile | None,
    output: Output,
    run: Run,
    conv_filter: ConvFilter | None,
) -> Explanation | WorkedSolution:
    """Write what is asked for, and return the record with its text and its file's path."""
    if not destination:
        return record
    path, format = destination
    if format in _TEXT_FORMATS:
        from rgbconv_cli.records.worksheet_text import worksheet_latex, worksheet_markdown

        assert record.worksheet
        write_text = worksheet_markdown if format == "md" else worksheet_latex
        text = write_text(record.worksheet)
        record = replace(record, text=text)
        if path:
            with writing(path) as file:
                file.write(text.encode())
    else:
        assert path and isinstance(record, Explanation)
        _draw(path, format, output, run, conv_filter, record)
    return replace(record, outputs=(path,) if path else ())


def _draw(
    path: str,
    format: str,
    output: Output,
    run: Run,
    conv_filter: ConvFilter | None,
    explanation: Explanation,
) -> None:
    """Write a slide as PNG, or an animation as GIF."""
    # Most calls draw nothing, and need not wait for Pillow and OpenCV.
    from rgbconv_cli.commands.explain.sliding_window import slide_content
    from rgbconv_cli.drawing.animation import save_animation
    from rgbconv_cli.drawing.slide import Slide
    from rgbconv_cli.output.drawings import save_drawing

    slide = Slide(slide_content(run, conv_filter, explanation))
    if format == "png":
        save_drawing(slide.finished().pixels(), path, output, run.original)
    else:
        with writing(path) as file:
            save_animation(file, slide)
