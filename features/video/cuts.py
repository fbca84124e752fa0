"""Scene cuts: a change between two frames that stands far above the changes around it."""

from array import array

import cv2
import numpy as np

_LEAST_CHANGE = 2.0  # mean grey levels; a jump cut in a still interview gives about 3 to 10
_CONTRAST = 4.0
_AROUND_S = 0.25  # long enough to span the repeated frames of a video whose rate was raised


class CutFinder:
    """Keeps each frame's time and how much it differs from the frame before."""

    def __init__(self) -> None:
        self.times_s = array("d")
        self._changes = array("f")
        self._thumbnail: np.ndarray | None = None

    def add(self, time_s: float, image: np.ndarray) -> bool:
        """Take the next frame. True if it may follow a cut; only `cuts`, which also looks ahead, is sure."""
        sparse = cv2.resize(image, (160, 120), interpolation=cv2.INTER_NEAREST)
        thumbnail = cv2.resize(sparse, (32, 24), interpolation=cv2.INTER_AREA)
        change = 0.0 if self._thumbnail is None else cv2.norm(thumbnail, self._thumbnail, cv2.NORM_L1) / thumbnail.size
        self._thumbnail = thumbnail
        self.times_s.append(time_s)
        self._changes.append(change)
        return self._stands_out(len(self._changes) - 1)

    def cuts(self) -> np.ndarray:
        """True on the first frame after each cut."""
        return np.array([self._stands_out(index) for index in range(len(self._changes))], bool)

    def _stands_out(self, index: int) -> bool:
        if self._changes[index] < _LEAST_CHANGE:
            return False
        first = max(index - 8, 0)
        reach = max(round(_AROUND_S * (index - first) / (self.times_s[index] - self.times_s[first])), 3)
        around = sorted(self._changes[max(index - reach, 1) : index] + self._changes[index + 1 : index + 1 + reach])
        # The second largest, so that the cuts into and out of a few black frames do not hide each other.
        return self._changes[index] > _CONTRAST * (around[-2] if len(around) > 1 else _LEAST_CHANGE)
