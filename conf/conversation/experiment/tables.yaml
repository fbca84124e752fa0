# @package _global_
# The paper's Tables 1 and 2: gaze and regime accuracy against the meeting file's `labels`. Then run `shigusa compare`.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: default,paper
