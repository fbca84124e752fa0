defaults:
  - shigusa
  - features: default
  - _self_

_target_: shigusa.experiments.speech.detect_speech
