import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tsnekit.io.columns import table_from_frame
from tsnekit.io.table import Channel, Column, Cytometry, Table
from tsnekit.prepare.cytometry import MarkerTransform, channel_roles, choose_transform

RNG = np.random.default_rng(0)
STAINED = RNG.random((2000, 3)) < 0.4
TRUE = STAINED * RNG.lognormal(9, 0.3, STAINED.shape) + RNG.normal(0, 40, STAINED.shape)
SPILLOVER = np.array([[1, 0.3, 0], [0.1, 1, 0.2], [0, 0.05, 1]])
PANEL = {"CD3": "FITC-A", "CD4": "PE-A", "CD8": "APC-A"}


def tube(values, panel=PANEL, spillover=None, prefix="", top=2**18, floor=None, fault="", **keywords):
    channels = {name: Channel(prefix + detector, name, top, floor) for name, detector in panel.items()}
    columns = {name: Column(pa.array(v), v) for name, v in zip(panel, np.array(values.T), strict=True)}
    spilt = [] if spillover is None else list(panel)[:3]
    return Table(len(values), columns, cytometry=Cytometry(channels, keywords, spilt, spillover, fault))


def applied(transform, table):
    return transform.apply(table, lambda names: np.array([table.columns[name].numbers for name in names]).T)


def chosen(table, **choices):
    return choose_transform(
        table, [name for name, role in channel_roles(table).items() if not role], **choices
    )


RAW = tube(TRUE @ SPILLOVER, spillover=SPILLOVER)


def markers(*specs, **keywords):
    """The markers among channels that are given as "detector" or "detector=stain"."""
    channels = [spec if isinstance(spec, Channel) else Channel(*spec.split("=")) for spec in specs]
    file = Cytometry({channel.stain or channel.detector: channel for channel in channels}, keywords)
    return [name for name, role in channel_roles(Table(0, {}, cytometry=file)).items() if not role]


@pytest.mark.parametrize(
    ("channels", "expected"),
    [
        ("Time|FSC-A|FSC-H|SSC-B-A|FITC-H|FITC-A|FITC-W|APC-H7-A|AF-A", "FITC-A|APC-H7-A"),
        (
            "Violet SSC-A|FSC_A|VSSC1-A|BSC-A|FS00-A|Forward Scatter|FL1-Width|FL1-Area|FL2-H",
            "FL1-Area|FL2-H",
        ),
        ("BL1-A|Original_ID|FlowSOM_cluster|Event|Index|tSNE_of_sample_1|Gate 3", "BL1-A"),
        ("LightLoss (Violet)-A|FITC-T|FITC-A|Size (FSC)|Total Intensity (PE*)|Saturated|Row", "FITC-A"),
        ("FS INT LIN|SS TOF LIN|FL1 INT LOG=CD3|FL1 PEAK LIN|TIME", "CD3"),
        ("TIME_MSW|FSC|SSC|FL1|FL2=CD4|FL2-A|FL2-W|DOUBLET", "FL1|CD4"),
        ("FSC-A|CD3|Ki67|HLA-A|Granzyme A|Granzyme H|SampleID", "CD3|Ki67|HLA-A|Granzyme A|Granzyme H"),
        ("FITC-A|Comp-FITC-A|PE-A", "Comp-FITC-A|PE-A"),
        ("FL01-A=FSC 488/10-A|FL02-A=CD8", "CD8"),
        (
            "Time|Event_length|Y89Di=89Y_CD45|Pd102Di=102Pd|Ce140Di=140Ce_EQBeads|Nd142Di=142Nd_DNAM-1"
            "|Gd157Di=157Gd_empty|BCKG190Di=190BCKG|Ir191Di=191Ir_DNA1|Pt195Di=195Pt_Live_Dead|Offset|gate",
            "89Y_CD45|142Nd_DNAM-1",
        ),
        (
            "Cell_length|CD3(110:114)Dd|CD45(In115)Dd|BC1(La139)Dd|DNA-1(Ir191)Dd",
            "CD3(110:114)Dd|CD45(In115)Dd",
        ),
        ("Er168Di=Ki67|Yb176Di=B220|Bi209Di=41BB|Ba138Di=138Ba|Xe131Di|Cd111Di=Cd111Di", "Ki67|B220|41BB"),
        ("Eu151Di=151Eu_CD14_EQ|Eu153Di=Beads|Ho165Di=165Ho_EQ4_beads|Pt198Di=198Pt_L_D", "151Eu_CD14_EQ"),
        ("Time|Timer Blue-A|FL5-A=Violet SSC-A", "Timer Blue-A"),
        ("Nd142Di|Er170Di|Ir191Di|Center", "Nd142Di|Er170Di"),
    ],
)
def test_markers_of_each_kind_of_instrument(channels, expected):
    assert markers(*channels.split("|")) == expected.split("|")


def test_the_logarithmic_height_is_the_marker_of_an_analogue_instrument():
    assert markers("FL2-A", Channel("FL2-H", log_floor=1), "FL2-W=FL4-Height") == ["FL2-H"]


def test_unmixed_dyes_are_mapped_and_the_raw_spectrum_only_without_them():
    spectrum = [f"V{i} ({400 + 20 * i})-A" for i in range(1, 17)]
    assert markers(*spectrum, "BV421-A", "PE-A=CD4") == ["BV421-A", "CD4"]
    assert markers(*spectrum, "FSC-A") == spectrum
    types = {"D1-A": "Raw_Fluorescence", "PE-A": "Unmixed Fluorescence", "P3-A": "Side Scatter"}
    assert markers(*(Channel(name, kind=kind) for name, kind in types.items())) == ["PE-A"]


def test_compensation_and_arcsinh_can_each_be_left_out():
    np.testing.assert_allclose(applied(chosen(RAW), RAW), np.arcsinh(TRUE / 150), atol=1e-9)
    np.testing.assert_allclose(applied(chosen(RAW, arcsinh=False), RAW), TRUE, atol=1e-6)
    uncompensated = chosen(RAW, compensate=False)
    np.testing.assert_allclose(applied(uncompensated, RAW), np.arcsinh(TRUE @ SPILLOVER / 150))
    assert chosen(RAW).steps() == ["the file's compensation", *uncompensated.steps()]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["500"], [500, 500, 500]),
        (["cd4=20,300", "APC-A = 7"], [300, 20, 7]),
        ({"CD*": 9}, [9, 9, 9]),
        (["CD8=1e3"], [150, 150, 1000]),
        (5, [5, 5, 5]),
    ],
)
def test_the_users_cofactors(given, expected):
    np.testing.assert_allclose(
        applied(chosen(RAW, cofactor=given), RAW), np.arcsinh(TRUE / expected), atol=1e-9
    )


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("0", "positive"),
        ("CD3=wide", "positive"),
        ("CD5=3", "no marker is named 'CD5'"),
        ("6,000", "one number"),
    ],
)
def test_a_bad_cofactor_is_refused(given, cause):
    with pytest.raises(ValueError, match=cause):
        chosen(RAW, cofactor=[given])


def test_the_cofactor_fits_the_instrument():
    assert chosen(tube(TRUE, **{"$CYT": "DVSSCIENCES-FLUIDIGM-CYTOF"})).cofactors == [5] * 3
    spectral = chosen(tube(60 * TRUE, top=2**22)).cofactors
    assert len(set(spectral)) == 1 and spectral[0] == pytest.approx(2.5 * 2400, rel=0.1)
    assert chosen(tube(60 * abs(TRUE), top=2**22)).cofactors == [2400] * 3
    assert chosen(tube(abs(TRUE) + 250, top=2**24)).cofactors == [pytest.approx(750, rel=0.1)] * 3
    noisy = chosen(tube(TRUE * [1, 1, 10])).cofactors
    assert noisy == [150, 150, pytest.approx(1000, rel=0.1)]


def test_a_logarithmic_amplifier_keeps_its_decades_evenly_apart():
    table = tube(np.tile([[10.0], [100], [1000], [10_000]], 3), top=10_000, floor=1)
    np.testing.assert_allclose(np.diff(applied(chosen(table), table), axis=0), np.log(10), rtol=0.01)
    assert "log scale" in chosen(table).steps()[0]


def test_transformed_markers_are_left_alone_and_never_mixed_with_raw_ones():
    done = tube(np.arcsinh(TRUE / 150), spillover=SPILLOVER)
    np.testing.assert_array_equal(applied(chosen(done), done), np.arcsinh(TRUE / 150))
    assert "already transformed" in chosen(done).steps()[0]
    assert (chosen(done).scale_name("CD3"), chosen(RAW).scale_name("CD3")) == ("", "arcsinh")
    for first, second in ((RAW, done), (done, RAW)):
        with pytest.raises(ValueError, match="exported in the same way"):
            applied(chosen(first), second)


def test_the_whole_panel_says_whether_it_is_transformed_and_a_cofactor_overrules_it():
    faint = tube(TRUE * [1, 1, 1e-4])
    np.testing.assert_allclose(
        applied(choose_transform(faint, ["CD8"]), faint)[:, 0], np.arcsinh(TRUE[:, 2] / 15e5)
    )
    done = tube(np.arcsinh(TRUE / 150))
    forced = chosen(done, cofactor=5)
    np.testing.assert_allclose(applied(forced, done), np.arcsinh(np.arcsinh(TRUE / 150) / 5))
    assert forced.steps() == ["arcsinh with cofactor 5"]


def test_an_export_from_flowjo_lands_on_its_raw_twin_and_the_reverse():
    export = tube(TRUE, prefix="FJComp-")
    unstained = {detector: detector for detector in PANEL.values()}
    as_csv = table_from_frame(
        pd.DataFrame(TRUE, columns=[f"Comp-{d} :: {name}" for name, d in PANEL.items()])
    )
    pairs = [
        (RAW, export),
        (export, RAW),
        (RAW, as_csv),
        (RAW, tube(TRUE, spillover=SPILLOVER, prefix="Comp-")),
    ]
    for first, second in [*pairs, (tube(TRUE @ SPILLOVER, unstained, SPILLOVER), export)]:
        np.testing.assert_allclose(applied(chosen(first), second), np.arcsinh(TRUE / 150), atol=1e-9)


def test_a_detector_with_another_stain_is_not_the_marker():
    other = tube(TRUE, {"CD3": "FITC-A", "CD19": "PE-A", "CD8": "APC-A"})
    assert chosen(RAW).columns_in(other) == ["CD3", "CD4", "CD8"]


def test_a_file_with_both_copies_gives_each_marker_once():
    both = {f"{name} ({d})": d for name, d in PANEL.items()} | {
        name: f"Comp-{d}" for name, d in PANEL.items()
    }
    table = tube(np.c_[TRUE @ SPILLOVER, TRUE], both, SPILLOVER)
    table.cytometry.channels.update({f"{n} ({d})": Channel(d, n, 2**18) for n, d in PANEL.items()})
    np.testing.assert_array_equal(applied(chosen(table, arcsinh=False), table), TRUE)
    raw = applied(chosen(table, arcsinh=False, compensate=False), table)
    np.testing.assert_array_equal(raw, TRUE @ SPILLOVER)


def test_a_later_file_uses_its_own_matrix_and_a_table_the_stored_one():
    transform = chosen(RAW, arcsinh=False)
    frame = table_from_frame(pd.DataFrame(TRUE @ SPILLOVER, columns=["cd3", "cd4", "cd8"]))
    for table in (tube(TRUE @ SPILLOVER.T, spillover=SPILLOVER.T), frame):
        np.testing.assert_allclose(applied(transform, table), TRUE, atol=1e-6)


def test_an_unusable_matrix_is_a_warning_only_where_it_was_needed():
    with pytest.warns(UserWarning, match="Not compensated: the file's SPILL cannot be inverted"):
        chosen(tube(TRUE, fault="SPILL cannot be inverted"))
    chosen(tube(TRUE, fault="SPILL cannot be inverted", prefix="Comp-"))
    chosen(tube(TRUE, fault="SPILL cannot be inverted"), compensate=False)


def test_it_survives_being_stored():
    stored = json.loads(json.dumps(asdict(chosen(RAW)), default=np.ndarray.tolist))
    again = MarkerTransform(**stored | {"spillover": np.array(stored["spillover"])})
    np.testing.assert_array_equal(applied(again, RAW), applied(chosen(RAW), RAW))


def test_version_1_keeps_its_own_names_and_its_arithmetic():
    table = tube(TRUE.astype(np.float32), {"CD4 (PE-H)": "PE-H", "CD4": "PE-A", "CD8": "Comp-APC-A"})
    table.cytometry.channels["CD4 (PE-H)"] = Channel("PE-H", "CD4")
    transform = MarkerTransform.of_version1(["CD4_2", "CD8"], ["CD4_2", "CD8"], SPILLOVER[:2, :2], 150.0)
    compensated = (TRUE[:, None, 1:].astype(np.float32) @ np.linalg.inv(SPILLOVER[:2, :2]))[:, 0]
    np.testing.assert_array_equal(
        applied(transform, table), np.arcsinh(compensated.astype(np.float32) / 150.0)
    )
