import numpy as np
import pandas as pd
import pytest

from shigusa.features.errors import InputError
from shigusa.features.tables import column_names, parse_time, read_table, require_filled

COLUMNS = {"person": "text", "start_s": "time", "yaw_deg": "number"}
FORMS = {
    "clean": "person,start_s,yaw_deg\n01,379.5,-1.25\nNA,379,\nno,0,3\n",
    "byte-order mark, CRLF": "\ufeffperson,start_s,yaw_deg\r\n01,379.5,-1.25\r\nNA,379,\r\nno,0,3\r\n",
    "decimal commas": "person;start_s;yaw_deg\n01;379,5;-1,250\nNA;379;\nno;0;3\n",
    "quoted decimal commas": 'person,start_s,yaw_deg\n01,"379,5","-1,25"\nNA,379,\nno,0,3\n',
    "tabs": "person\tstart_s\tyaw_deg\n01\t379.5\t-1.25\nNA\t379\t\nno\t0\t3\n",
    "title, blank rows": "Study 2, person list,,\n\nperson,start_s,yaw_deg\n,,\n01,379.5,-1.25\n\nNA,379\nno,0,3\n,,\n",
    "headings": " Yaw_Deg ,note, PERSON,Start s,\n-1.25,a, 01 ,379.5,\nNaN,b,NA,379,\n3,c,no,0,\n",
    "full width": "person,start_s,yaw_deg\n01,\uff16\uff1a19\uff0e5,\uff0d1.25\nNA,379,\nno,0,3\n",
    "clock times": "person,start_s,yaw_deg\n01,00:06:19.5,-1.25\nNA,6:19,NA\nno,0:00,3\n",
}


def written(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("form", FORMS)
def test_spreadsheet_forms_give_the_same_table(tmp_path, form):
    table = read_table(written(tmp_path, FORMS[form]), COLUMNS, {"group": "text"})
    expected = pd.DataFrame({"person": ["01", "NA", "no"], "start_s": [379.5, 379, 0], "yaw_deg": [-1.25, np.nan, 3]})
    pd.testing.assert_frame_equal(table.reset_index(drop=True), expected, check_like=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column named person"),
        ("person,begin,yaw_deg\nA,1,2\n", "no column named start_s. Its columns are: person, begin"),
        ("person,start_s,yaw_deg,person\nA,1,2,B\n", "more than one column named person"),
        ("title\nperson,start_s,yaw_deg\n\nA,1,left\n", "line 4: yaw_deg is 'left'"),
        ("person,start_s,yaw_deg\nA,6:75,2\n", "line 2: start_s is '6:75', not a time"),
        ("person,start_s,yaw_deg\nA,1,5,2,5\n", "line 2: 5 cells under 3 headings"),
        ('person,start_s,yaw_deg\nA,"1,234",2\n', "line 2: the comma .* is ambiguous"),
        ("person;start_s;yaw_deg\nA;1.234;2\nA;1,5;2\n", "line 3: the comma .* is ambiguous"),
        ("person,start_s,yaw_deg\n山田,1,2\n".encode("shift_jis"), "not UTF-8"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_table(written(tmp_path, content), COLUMNS)


@pytest.mark.parametrize("odd", ["5,6", "5,", '"5",6', "0:05,6", "5,6,", ""])
def test_a_long_table_of_numbers_keeps_its_values_and_lines_round_an_odd_row(tmp_path, odd):
    rows = [f"{n}, {n / 8}" for n in range(9000)]
    table = read_table(written(tmp_path, "\n".join(["title", "t,y", *rows, odd, "7,8"])), {"y": "number", "t": "time"})
    np.testing.assert_array_equal(table.loc[:9002], np.arange(9000)[:, None] / [8, 1])
    assert table.loc[9003:, "t"].to_dict() == ({9003: 5, 9004: 7} if odd else {9004: 7})


def test_empty_cells_are_reported_by_line(tmp_path):
    path = written(tmp_path, FORMS["title, blank rows"])
    table = read_table(path, COLUMNS)
    require_filled(path, table, ["person", "start_s"])
    with pytest.raises(InputError, match="line 7: yaw_deg is empty"):
        require_filled(path, table, ["yaw_deg"])


def test_header_is_found_from_some_of_its_names(tmp_path):
    path = written(tmp_path, FORMS["title, blank rows"])
    assert column_names(path, ["person", "timestamp"]) == list(COLUMNS)


def test_clock_times():
    assert [parse_time(cell) for cell in ("75:00", "1:15:00", "0:00:01,5")] == [4500, 4500, 1.5]
