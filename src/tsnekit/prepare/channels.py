"""Tells a cytometer's markers from its other channels."""

import re
from collections import defaultdict
from dataclasses import replace

from tsnekit.io.detectors import parse_detector
from tsnekit.io.table import Channel, Cytometry

# As in "Nd142Di", "CD3(Cd110)Dd" and "CD3(110:114)Dd".
_ISOTOPE = re.compile(r"\(?(?:([A-Z][A-Za-z]{0,3}?)(\d{2,3})|\d{2,3}:\d{2,3})\)?D[id]$")
_MASS_INSTRUMENT = re.compile("cytof|helios|dvs|hyperion|fluidigm", re.I)

# These match a detector's base name, which is in lower-case words.
_ACQUISITION = re.compile(
    r"hdr\b.*|time(\d*\b|stamp).*|(event|cell)s? ?(length|count|num.*|id|index)?|center|offset|width"
    r"|residual|amplitude|(pulse|trigger).*|doublet|bead ?dist|bc .*|mahalanobis.*"
    r"|(.* )?(id|index|idx)|(sample|file) ?(id|num.*)?"
)
_ANALYSIS = re.compile(r".*(t ?sne|umap|cluster|flowsom|phenograph|leiden|louvain).*|label|population|batch")
_IMAGING = re.compile(
    r"(size|eccentricity|diffusivity|correlation|delta com|center of mass|(max|total) intensity|img\w+"
    r"|(radial|long axis|short axis) moment)\b.*|(area|aspect ratio|gradient rms|centroid|raw max pixel) .*"
)
_SCATTER = re.compile(r".*\b([a-z]{0,2}[fsb]sc\d*|[fs]s\d*|[lms]als|\w*scatter|light ?loss|axl|ev)\b.*")
_AUTOFLUORESCENCE = re.compile(r"af( ?\d| colou?r.*)?|autofluo.*")
_SPECTRUM = re.compile(r"(uv|v|b|yg|r|ir)\d+( \d{3})?|\d{3} ?(nm )?ch ?\d+")
_QUALITY_CONTROL = re.compile(
    r"\bdna(?!m)|bead|bckg|background|cisplatin|viab|\blive(?!r)|dead|barcod|intercal"
    r"|\b(bc|eq)\d*\b|\bl[ /]?d\b|\bir19[13]d",
    re.I,
)
# The calibration beads share their masses with antibodies, and a label may name both: 151Eu_CD14_EQ.
_BEADS = re.compile(r"\b(eq ?\d*|(eq\d*|norm\w* ?|calib\w* ?)?beads?( ?\d)?)\b", re.I)
_FEWEST_IN_SPECTRUM = 14  # the detectors of a spectral instrument with one laser

_BY_TYPE = {
    **dict.fromkeys(("forward scatter", "side scatter", "electronic volume"), "scatter"),
    **dict.fromkeys(("time", "index"), "acquisition"),
    "classification": "an earlier analysis",
}


def is_mass(file: Cytometry) -> bool:
    named = _MASS_INSTRUMENT.search(file.keywords.get("$CYT", ""))
    return bool(named) or any(_ISOTOPE.search(channel.detector) for channel in file.channels.values())


def roles_in(file: Cytometry) -> dict[str, str]:
    """Why each channel is no marker; "" for a marker."""
    roles = {name: _role_by_name(channel) for name, channel in file.channels.items()}
    rest = {name: file.channels[name] for name, role in roles.items() if not role}
    return roles | (_mass_roles(rest) if is_mass(file) else _flow_roles(rest, file.spillover_columns))


def has_stain(channel: Channel) -> bool:
    """Whether $PnS names a reagent, and does not just repeat the detector."""
    return bool(channel.stain) and parse_detector(channel.stain).base != parse_detector(channel.detector).base


def is_unmixed(channel: Channel) -> bool:
    return _type(channel) == "unmixed fluorescence"


def _type(channel: Channel) -> str:
    return channel.kind.lower().replace("_", " ")


def _role_by_name(channel: Channel) -> str:
    detector = parse_detector(channel.detector)
    if _ISOTOPE.search(channel.detector):
        return ""
    if _IMAGING.fullmatch(detector.base):
        return "imaging"
    if role := _BY_TYPE.get(_type(channel)):
        return role
    # Some instruments number all their detectors, and say only in $PnS which ones see scatter.
    if _SCATTER.fullmatch(detector.base) or re.search(r"\b[FS]SC\b|(Forward|Side) Scatter", channel.stain):
        return "scatter"
    if _ANALYSIS.fullmatch(detector.base):
        return "an earlier analysis"
    if _ACQUISITION.fullmatch(detector.base):
        return "acquisition"
    if detector.pulse == "width" or channel.feature.lower() == "width":
        return "pulse shape"
    return "autofluorescence" if _AUTOFLUORESCENCE.fullmatch(detector.base) else ""


def _mass_roles(channels: dict[str, Channel]) -> dict[str, str]:
    """A mass cytometer records every mass, and labels an unused one with its isotope alone."""
    masses = {name for name, channel in channels.items() if _ISOTOPE.search(channel.detector)}

    has_panel = not all(_is_bare(channels[name]) for name in masses)

    def role(name: str, channel: Channel) -> str:
        stain = channel.stain.replace("_", " ")
        if name in masses and not _is_bare(replace(channel, stain=(rest := _BEADS.sub("", stain)))):
            stain = rest
        if _QUALITY_CONTROL.search(f"{channel.detector.replace('_', ' ')} {stain}"):
            return "quality control"
        if name not in masses:
            return "acquisition" if len(masses) > len(channels) / 2 and not has_stain(channel) else ""
        return "unstained" if has_panel and _is_bare(channel) else ""

    return {name: role(name, channel) for name, channel in channels.items()}


def _is_bare(channel: Channel) -> bool:
    """Whether a mass's label names nothing but its own isotope. Ki67 and B220 only look like isotopes."""
    isotope = _ISOTOPE.search(channel.detector)
    assert isotope
    element, mass = isotope.group(1, 2)
    own = rf"{mass}{element}|{element}{mass}(\)?D[id])?|empty|blank|unused|environ\w*|[\W_]"
    return not re.sub(own, "", channel.stain or channel.detector, flags=re.I)


def _flow_roles(channels: dict[str, Channel], spilt: list[str]) -> dict[str, str]:
    """One channel of each fluorescence detector is its marker."""
    detectors = {name: parse_detector(channel.detector) for name, channel in channels.items()}
    roles = dict.fromkeys(_raw_spectrum(channels), "raw spectrum")
    # Where the instrument names its detectors' pulses, a channel without one was added by software.
    if any(d.pulse for d in detectors.values()) and not any(
        re.match(r"cd\d", d.base) for d in detectors.values()
    ):
        for name, channel in channels.items():
            is_detector = detectors[name].pulse or re.match(r"fl ?\d", detectors[name].base)
            is_signal = has_stain(channel) or channel.log_floor or "fluorescence" in _type(channel)
            if not (is_detector or is_signal or name in spilt):
                roles[name] = "acquisition"

    def merit(name: str) -> tuple[bool, ...]:
        # On an analogue instrument the stain is the logarithmic height, and the area only shows doublets.
        channel, detector = channels[name], detectors[name]
        is_log = channel.log_floor is not None
        is_area = detector.pulse == "area"
        return (
            detector.pulse != "peak time",
            detector.compensated,
            name in spilt,
            is_log,
            has_stain(channel),
            is_area,
        )

    siblings = defaultdict(list)
    for name in channels:
        if name not in roles:
            siblings[detectors[name].base].append(name)
    for names in siblings.values():
        marker = max(names, key=merit)
        for name in names:
            is_raw_twin = detectors[marker].compensated and not detectors[name].compensated
            roles[name] = "" if name == marker else "uncompensated" if is_raw_twin else "pulse shape"
    return roles


def _raw_spectrum(channels: dict[str, Channel]) -> list[str]:
    """The detectors of a spectral instrument, if the file also has the dyes that were unmixed from them."""
    if any(map(is_unmixed, channels.values())):
        return [name for name, channel in channels.items() if _type(channel) == "raw fluorescence"]
    bases = {name: parse_detector(channel.detector) for name, channel in channels.items()}
    raw = [
        name for name in channels if _SPECTRUM.fullmatch(bases[name].base) and not has_stain(channels[name])
    ]
    dyes = [name for name in channels if bases[name].pulse and not _SPECTRUM.fullmatch(bases[name].base)]
    return raw if len(dyes) > 1 and len({bases[name].base for name in raw}) >= _FEWEST_IN_SPECTRUM else []
