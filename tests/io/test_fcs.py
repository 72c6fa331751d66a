import io

import flowio
import numpy as np
import pytest

from tsnekit.io.detectors import parse_detector
from tsnekit.io.read import read_table
from tsnekit.io.table import ReadOptions

STEPS = np.random.default_rng(0).integers(0, 1024, (40, 3))
FLOATS = np.random.default_rng(1).normal(500, 1000, (40, 3)).astype("<f4")


def data_set(data, names=("FITC-A", "PE-A", "APC-A"), version="3.1", bits=32, in_header=True, **changes):
    """The bytes of a data set. `changes` are keywords without their $, and None leaves one out."""
    keywords = {
        "BYTEORD": "1,2,3,4",
        "DATATYPE": "F",
        "MODE": "L",
        "PAR": len(names),
        "TOT": 40,
        "NEXTDATA": 0,
    }
    for n, name in enumerate(names, 1):
        keywords |= {f"P{n}N": name, f"P{n}B": bits, f"P{n}E": "0,0", f"P{n}R": 1024}
    end = 2000 + len(data) - 1
    keywords |= {"BEGINDATA": 2000, "ENDDATA": end} | changes
    pairs = (
        f"${key}/{str(value).replace('/', '//')}/" for key, value in keywords.items() if value is not None
    )
    text = f"/{''.join(pairs)}".encode()
    offsets = (58, 57 + len(text), 2000 * in_header, end * in_header, 0, 0)
    return (f"FCS{version}    {''.join(f'{offset:8}' for offset in offsets)}".encode() + text).ljust(
        2000
    ) + data


def read(content, name="a.fcs", **options):
    stream = io.BytesIO(content)
    stream.name = name
    return read_table(stream, ReadOptions(**options))


def values(table):
    return np.column_stack([column.numbers for column in table.columns.values()])


@pytest.mark.parametrize(
    "changes",
    [
        {"version": "3.2", "MODE": None},
        {"version": "2.0", "BEGINDATA": None, "ENDDATA": None, "TOT": None},
        {"version": "3.0", "BEGINDATA": None, "ENDDATA": None},
        {"in_header": False},
        {"ENDDATA": 2480, "in_header": False},
        {"TOT": "40   ", "P2S": ""},
        {"P1E": "4,1", "P1R": 262144},
        {"NEXTDATA": 99999},
    ],
)
def test_the_ways_in_which_instruments_describe_the_same_floats(changes):
    np.testing.assert_array_equal(values(read(data_set(FLOATS.tobytes(), **changes))), FLOATS)


def test_padding_byte_order_and_doubles():
    np.testing.assert_array_equal(values(read(data_set(FLOATS.tobytes() + bytes(240)))), FLOATS)
    swapped = data_set(FLOATS.astype(">f8").tobytes(), bits=64, DATATYPE="D", BYTEORD="4, 3, 2, 1")
    np.testing.assert_array_equal(values(read(swapped)), FLOATS)


@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize("bits", [16, 24, 32, 64])
def test_integers_of_any_width_lose_the_flags_above_their_range(bits, order):
    data = b"".join((int(step) | 1 << 14).to_bytes(bits // 8, order) for step in STEPS.ravel())
    table = read(
        data_set(data, bits=bits, DATATYPE="I", BYTEORD="1,2,3,4" if order == "little" else "4,3,2,1")
    )
    np.testing.assert_array_equal(values(table), STEPS)


def test_channels_of_different_types():
    events = np.rec.fromarrays([FLOATS[:, 0], STEPS[:, 1], FLOATS[:, 2]], formats="<f4,<u2,<f8")
    table = read(data_set(events.tobytes(), version="3.2", P2DATATYPE="I", P2B=16, P3DATATYPE="D", P3B=64))
    np.testing.assert_array_equal(values(table), np.c_[FLOATS[:, 0], STEPS[:, 1], FLOATS[:, 2]])


@pytest.mark.parametrize(("bits", "form"), [(4, "{:04}"), ("*", "{}, ")])
def test_ascii_events(bits, form):
    data = "".join(map(form.format, STEPS.ravel())).encode()
    np.testing.assert_array_equal(values(read(data_set(data, bits=bits, DATATYPE="A"))), STEPS)


def test_scale_values_follow_the_standard_and_equal_flowios():
    changes = {"DATATYPE": "I", "P1E": "4,0", "P2G": 2.5, "TIMESTEP": 0.01, "P3G": 0.01, "P1S": "CD3/CD28"}
    content = data_set(STEPS.astype("<u2").tobytes(), ["FL1-H", "FSC-H", "Time"], bits=16, **changes)
    table = read(content)
    expected = np.c_[10 ** (4 * STEPS[:, 0] / 1024), STEPS[:, 1] / 2.5, STEPS[:, 2] / 100]
    np.testing.assert_allclose(values(table), expected, rtol=1e-6)
    np.testing.assert_array_equal(values(table), flowio.FlowData(io.BytesIO(content)).as_array().astype("f4"))
    channel = table.cytometry.channels["CD3/CD28"]
    assert (channel.detector, channel.log_floor, channel.range) == ("FL1-H", 1, 10_000)


def test_an_amplifiers_steps_that_were_copied_into_floats_are_still_logarithmic():
    table = read(data_set(STEPS.astype("<f4").tobytes(), P1E="4,1"))
    np.testing.assert_allclose(table.columns["FITC-A"].numbers, 10 ** (STEPS[:, 0] / 256), rtol=1e-6)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"TOT": 50}, "cut short: .TOT has 50 events, and it holds 40"),
        ({"TOT": 10**15}, "cut short"),
        ({"TOT": 0}, "no events"),
        ({"BYTEORD": "3,4,1,2"}, "BYTEORD"),
        ({"MODE": "U"}, "histograms"),
        ({"DATATYPE": "I", "P2B": 10}, "Channel 2 has 10 bits"),
        ({"PAR": 10**9}, "PAR"),
    ],
)
def test_what_cannot_be_read_names_its_cause(changes, cause):
    with pytest.raises(ValueError, match=f"a.fcs: .*{cause}"):
        read(data_set(FLOATS.tobytes(), **changes))


def test_a_plain_reading_is_that_of_version_1():
    changes = {"P1E": "4,1", "P1R": 262144, "P2S": "CD4", "P3S": "CD4", "COMP": "3,1,0.2,0,0,1,0,0,0,1"}
    content = data_set(FLOATS.tobytes(), ["FITC-A", "PE-H", "PE-A"], **changes)
    table = read(content, plain=True)
    np.testing.assert_array_equal(values(table), flowio.FlowData(io.BytesIO(content)).as_array().astype("f4"))
    assert (list(table.columns), table.cytometry.spillover) == (["FITC-A", "CD4", "CD4_2"], None)


def test_keywords_continue_in_the_supplemental_text():
    more = b"/$P1S/CD3/$P1N/ignored/"
    content = data_set(FLOATS.tobytes(), BEGINSTEXT=2480, ENDSTEXT=2479 + len(more)) + more
    assert read(content).cytometry.channels["CD3"].detector == "FITC-A"


def test_of_channels_that_share_a_stain_the_area_keeps_its_name():
    table = read(data_set(FLOATS.tobytes(), ["PE-H", "PE-A", "PE-W"], P1S="CD4", P2S="CD4", P3S="CD4"))
    assert list(table.columns) == ["CD4 (PE-H)", "CD4", "CD4 (PE-W)"]


@pytest.mark.parametrize(
    ("keyword", "columns"),
    [
        ({"SPILLOVER": "2,PE-A,FITC-A,1,0.2,0,1"}, ["PE-A", "FITC-A"]),
        ({"SPILLOVER": "0", "SPILL": "2, 3, 1, 1, 0.2, 0, 1"}, ["APC-A", "FITC-A"]),
        ({"COMP": "3,1,0.2,0,0,1,0,0,0,1"}, ["FITC-A", "PE-A", "APC-A"]),
    ],
)
def test_spillover_under_each_of_its_keywords(keyword, columns):
    file = read(data_set(FLOATS.tobytes(), **keyword)).cytometry
    assert (file.spillover_columns, file.spillover[0, 1], file.spillover[1, 0]) == (columns, 0.2, 0)


@pytest.mark.parametrize(
    ("keyword", "fault"),
    [
        ({"SPILLOVER": "2,FITC-A,PE-A"}, "holds no matrix"),
        ({"SPILLOVER": "2,FITC-A,BV421-A,1,0,0,1"}, "BV421-A, which is no channel"),
        ({"SPILLOVER": "2,FITC-A,PE-A,1,1,1,1"}, "cannot be inverted"),
        ({"COMP": "3,0,-20,0,-1,0,0,0,0,0"}, "whether it has been applied"),
    ],
)
def test_a_matrix_that_cannot_be_used_is_reported_and_the_events_are_read(keyword, fault):
    table = read(data_set(FLOATS.tobytes(), **keyword))
    assert (table.n_rows, table.cytometry.spillover) == (40, None)
    assert fault in table.cytometry.spillover_fault


def test_an_lmd_gives_its_full_resolution_with_the_panel_of_its_first_data_set():
    panel = {
        "P1S": "FS INT LIN",
        "P2S": "CD3",
        "P3S": "CD4",
        "DFC1TO2": 13.4,
        "DFC2TO1": 1.2,
        "NEXTDATA": 3000,
    }
    names = ["FS INT LIN", "FL1 INT LOG", "FL2 INT LOG"]
    coarse = data_set(STEPS.astype("<u2").tobytes(), names, "2.0", 16, DATATYPE="I", **panel)
    ranges = {f"P{n}R": 2**20 for n in (1, 2, 3)}
    fine = data_set(
        (1000 * STEPS).astype("<u4").tobytes(), ["FS-A", "FL1-A", "FL2-A"], DATATYPE="I", **ranges
    )
    content = coarse.ljust(3000) + fine
    table = read(content, "tube.LMD")
    np.testing.assert_array_equal(values(table), 1000 * STEPS)
    assert list(table.columns) == ["FS-A", "CD3", "CD4"]
    assert table.cytometry.spillover_columns == ["CD3", "CD4"]
    np.testing.assert_allclose(table.cytometry.spillover, [[1, 0.134], [0.012, 1]])
    first = read(content, "tube.lmd", use="1")
    np.testing.assert_array_equal(values(first), STEPS)
    assert first.cytometry.spillover is None  # The instrument has compensated these.
    assert "Of 2 data sets, reading the first" in read(content, plain=True).notes[0]
    np.testing.assert_array_equal(values(read(content, "renamed.fcs")), 1000 * STEPS)
    with pytest.raises(ValueError, match=r"no such data set.* 2 \(40 events\)"):
        read(content, use="3")


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("FJComp-PE-Cy7-A", ("pe cy7", "area", True)),
        ("<APC-H7-A>", ("apc h7", "area", True)),
        ("APC-H7", ("apc h7", "", False)),
        ("FL1 PEAK LOG", ("fl1", "height", False)),
        ("GRN-B-HLog", ("grn b", "height", False)),
        ("FL 2 Log Comp", ("fl 2", "", True)),
        ("FL7-Log_Width", ("fl7", "width", False)),
        ("Granzyme A", ("granzyme a", "", False)),
    ],
)
def test_detector_names(name, parts):
    assert parse_detector(name) == parts


def test_damage_anywhere_gives_a_table_or_a_value_error():
    whole, rng = data_set(FLOATS.tobytes(), SPILLOVER="2,PE-A,FITC-A,1,0.2,0,1"), np.random.default_rng(0)
    for _ in range(100):
        content = bytearray(whole)
        content[rng.integers(420)] = rng.choice(list(b"/09,$ x"))
        try:
            assert read(bytes(content)).n_rows <= 40
        except ValueError as error:
            assert "Not a readable" not in str(error)
