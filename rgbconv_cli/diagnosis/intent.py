"""Judging a finding: it is a fault only against what the user has said is intended."""

from typing import Literal

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.suspects.suspect import Suspect
from rgbconv_cli.options import commands
from rgbconv_cli.pipeline.network import Network

# A fault goes against a stated intent. A fact is a difference from rgbconv's defaults, of which
# nothing says whether it is intended. A quantisation only rounds what is intended.
FindingKind = Literal["fault", "fact", "quantisation"]

# A picture file holds whole levels, so its writer has no choice in these.
_PICTURE_ACTIVATIONS = ("uint8", "uint8_floor")
_PICTURE_OPTIONS = frozenset(["values", "activation", "dtype", "round", "overflow"])


def kind_of(suspect: Suspect, baseline: Baseline, *, is_picture: bool) -> FindingKind:
    """Say what a finding means for the user. `is_picture` is true if the dump is a picture."""
    if suspect.is_harmless and baseline.states_integers:
        return "fault"  # The user has left no choice in how the sums are quantised.
    if suspect.is_harmless or (is_picture and _only_makes_a_picture(suspect, baseline)):
        return "quantisation"
    if not suspect.stated_by or _stated_options(baseline) & set(suspect.stated_by):
        return "fault"
    return "fact"


def _stated_options(baseline: Baseline) -> set[str]:
    """Name the options that the flags, the kernel, the network or its config have settled."""
    stated = {*baseline.stated, *baseline.subject.preparation.given}
    if baseline.is_input_only:
        return stated
    stated |= {*commands.KERNEL, *commands.NETWORK, *commands.TYPE}
    subject = baseline.subject
    if not (isinstance(subject, Network) and subject.runner.is_external):
        # What a kernel or network file leaves out has the default that the manual gives.
        stated |= {*commands.IMAGE}
    elif subject.preparation.states_values:
        stated |= {"channel_order", "values", "mean", "std"}
    return stated


def _only_makes_a_picture(suspect: Suspect, baseline: Baseline) -> bool:
    changes = suspect.changes
    if not changes or changes.keys() - _PICTURE_OPTIONS or changes.keys() & baseline.stated.keys():
        return False
    if not baseline.layer and baseline.ending({}).dtype:
        return False  # The kernel says how it is to be rounded.
    if "values" in changes and baseline.preparation({}).states_values:
        return False
    activation = changes.get("activation")
    is_rounded = activation is None or activation.name in _PICTURE_ACTIVATIONS
    return is_rounded and changes.get("overflow") != "wrap" and changes.get("values") != "unit"
