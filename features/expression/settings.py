"""Settings and limits of the expression features."""

from typing import Literal, Self

import pydantic
from pydantic import Field

from ..video.settings import Following

STRATA = ("strong", "medium", "weak1", "weak2")
MIN_WINDOWS = 5
STILL, POOLED = "still", "all"
MAX_WINDOWS = 10_000_000
MAX_WINDOWS_APART = 500_000
MAX_PEOPLE = 2_000
MAX_COMPONENTS = 136


class ExpressionFeatures(pydantic.BaseModel, frozen=True, extra="forbid"):
    """How recordings become windows, strata and scores.

    Attributes:
        representation: What PCA is given: a window's `lfm`, or the `landmarks` at its end (the paper's baseline).
        pool: Leave out the still windows, and give the directions of all others together, whatever their strength.
            False is the paper's method: every window, in four strata apart. Raw landmarks are never pooled.
        noise_floor: Multiplies each recording's noise floor, above which a window counts as moving.
        window_s: The length of a window, T in eq. 1.
        smoothing_s: Landmarks are averaged over this long round each end of a window, to damp jitter.
        frontalization: A `.npy` file of frontalization weights. None takes the package's own.
        max_gap_s: Frames further apart than this, and than 1.5 times the recording's usual step, leave a gap.
        max_turn_deg: A head whose yaw or pitch passes this is turned.
        max_rotation_deg: A head whose yaw, pitch or roll changes by more within a window is moving.
        max_shift: So is one that travels, or grows, by more than this share of the face's width.
        outlier_iqr: `strong` lies this many interquartile ranges above the upper quartile of FEM.
        top_share: The share of windows in `strong` and `medium` together.
        bottom_share: The share of windows in `weak2`.
        variance: PCA keeps components until they explain this share of the sum of squares.
        max_components: PCA keeps at most this many.
        windows_per_component: PCA keeps at most one component for this many windows, and at least one.
        min_confidence: Rows of a landmark file with a lower `confidence` or `FaceScore` count as a lost face.
        face_id: Which `face_id` of an OpenFace file to read. None takes the one that is seen most.
        frame_rate: Time the rows of CSV files by frame number at this rate, instead of by their own times.
        own_times: Use `frame_rate` only for files whose own times are missing or impossible.
        following: How faces are found and followed in video.
    """

    representation: Literal["lfm", "landmarks"] = "lfm"
    pool: bool = True
    noise_floor: float = Field(default=1.0, ge=0, le=100)
    window_s: float = Field(default=1 / 3, ge=0.02, le=10)
    smoothing_s: float = Field(default=0.08, ge=0, le=1)
    frontalization: str | None = None
    max_gap_s: float = Field(default=0.2, gt=0, le=10)
    max_turn_deg: float = Field(default=30.0, gt=0, le=180)
    max_rotation_deg: float = Field(default=15.0, gt=0, le=180)
    max_shift: float = Field(default=0.25, gt=0, le=100)
    outlier_iqr: float = Field(default=1.5, ge=0, le=100)
    top_share: float = Field(default=0.25, gt=0, lt=1)
    bottom_share: float = Field(default=0.4, gt=0, lt=1)
    variance: float = Field(default=0.99, gt=0, le=1)
    max_components: int = Field(default=12, ge=1, le=MAX_COMPONENTS)
    windows_per_component: int = Field(default=8, ge=1)
    min_confidence: float = Field(default=0.75, ge=0, le=1)
    face_id: int | None = Field(default=None, ge=0)
    frame_rate: float | None = Field(default=None, ge=1, le=1000)
    own_times: bool = False
    following: Following = Following()

    @property
    def pooled(self) -> bool:
        return self.pool and self.representation == "lfm"

    @property
    def max_windows(self) -> int:
        return MAX_WINDOWS if self.pooled else MAX_WINDOWS_APART

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.top_share + self.bottom_share > 1:
            raise ValueError("top_share and bottom_share must add up to 1 or less")
        if self.smoothing_s > self.window_s:
            raise ValueError("smoothing_s must not be longer than window_s")
        return self
