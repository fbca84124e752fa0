defaults:
  - shigusa
  - features: default
  - _self_

_target_: shigusa.experiments.heads.measure_heads
people: ${default:}  # how many people are in view, or their names from left to right; null counts them
overlay: ${default:}  # also write overlay.mp4, the video with each pose drawn on it
