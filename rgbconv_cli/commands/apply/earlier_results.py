"""Telling earlier results from inputs, when results are written beside their inputs."""

import os

from rgbconv_cli.errors import InputError
from rgbconv_cli.images.read.sources import Source, checksum_of, opened
from rgbconv_cli.output.clashes import ResultIndex
from rgbconv_cli.output.protection import is_own_file
from rgbconv_cli.output.stamps import has_trace_of_stamp, read_stamps


def earlier_results(found: list[str], index: ResultIndex) -> list[str]:
    """Pick the results of this run's inputs from the files that a search of folders has found."""
    if not any(index.folders.values()):  # None of the results' folders exists yet.
        return []
    beside = [path for path in found if os.path.dirname(index.real(path)) in index.folders]
    beside = [path for path in beside if os.path.isfile(path) and os.access(path, os.R_OK)]
    if not beside:
        return []
    if index.destination.output.name:
        return [path for path in beside if _was_made_from_its_input(path, index)]
    stems = {index.real(index.destination.stem(source)) for source in index.sources}
    return [path for path in beside if _has_default_name_and_stamp(path, stems, index)]


def _has_default_name_and_stamp(path: str, stems: set[str], index: ResultIndex) -> bool:
    """Tell whether a file is a result of one of the inputs, under this kernel or any other."""
    if index.inputs_of(path):
        return is_own_file(path, has_default_name=True)
    real = index.real(path)
    starts = (real[:position] for position, letter in enumerate(real) if letter == ".")
    return not stems.isdisjoint(starts) and has_trace_of_stamp(path)


def _was_made_from_its_input(path: str, index: ResultIndex) -> bool:
    """A template may give a result any name, so only the stamp can show whose result it is."""
    sources = [
        source
        for source in index.inputs_of(path)
        if source.path and index.real(source.path) != index.real(path)
    ]
    if not sources:
        return False
    made_from = {stamp.input for stamp in read_stamps(path)}
    return any(_checksum_of_input(source) in made_from for source in sources)


def _checksum_of_input(source: Source) -> int | None:
    try:
        with opened(source) as file:
            return checksum_of(file)
    except InputError:
        return None
