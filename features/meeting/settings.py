"""Settings for measuring a meeting from its recordings."""

import pydantic

from ..heads.settings import HeadTracking
from ..speech.settings import SpeechDetection


class MeetingFeatures(pydantic.BaseModel, frozen=True, extra="forbid"):
    """`heads` applies to `video:`, and `speech` to `audio:` or the videos' own sound. Annotation files need neither."""

    heads: HeadTracking = HeadTracking()
    speech: SpeechDetection = SpeechDetection()
