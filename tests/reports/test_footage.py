import numpy as np
import xarray as xr

from shigusa.experiments.rendering.scene import Head, render
from shigusa.experiments.reports.movements.footage import CROP_FACE_WIDTHS, CROP_PIXELS, crop_windows
from shigusa.features.expression.extract import extract_windows
from shigusa.features.video.decode import Frame
from shigusa.features.video.encode import write_video


def test_crops_show_the_frame_on_screen_at_each_end_of_a_window(tmp_path):
    """The rate changes tenfold, so counting frames at any one rate picks the wrong ones."""
    steps = np.random.default_rng(0).choice([0.016, 0.05, 0.16], 110)
    times = np.concatenate([[0], np.cumsum(steps)])

    def frame(index):
        picture = render([Head(x=0.35)], (320, 240))
        # A strip across the forehead spells the frame's number in three base-8 digits.
        picture[58:72] = 16 + 30 * np.array(np.unravel_index(index, (8, 8, 8)))
        return Frame(times[index], picture)

    write_video(tmp_path / "uneven.mp4", map(frame, range(len(times))), crf=10)
    windows = extract_windows(tmp_path / "uneven.mp4")
    rows = [0, 1, 5, windows.sizes["window"] - 1]
    crops = crop_windows(xr.DataTree.from_dict({"windows": windows}), rows)
    for row in rows:
        x, y, width = windows.box.values[row]
        assert abs(x - 0.35 * 320) < 15
        line = round(CROP_PIXELS * (0.5 + (65 - y + 0.1 * width) / (CROP_FACE_WIDTHS * width)))
        digits = np.rint((crops[row][:, line].mean(axis=1) - 16) / 30)
        ends = [windows.start_s.values[row], windows.end_s.values[row]]
        np.testing.assert_array_equal(digits @ [64, 8, 1], np.searchsorted(times, np.add(ends, 1e-3)) - 1)
