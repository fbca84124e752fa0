import pytest
from meeting_files import HEADS, rttm


@pytest.fixture
def meeting(tmp_path):
    """Write a meeting from its differences to a plain one. `s_rttm=` is the content of the file s.rttm."""

    def write(extra="", people="[A, B, C]", speech="s.rttm", heads="h.csv", **files):
        for name, content in {"s_rttm": rttm(), "h_csv": HEADS, **files}.items():
            (tmp_path / name.replace("_", ".")).write_text(content, encoding="utf-8")
        path = tmp_path / "meeting.yaml"
        path.write_text(f"people: {people}\nspeech: {speech}\nheads: {heads}\n{extra}\n", encoding="utf-8")
        return path

    return write
