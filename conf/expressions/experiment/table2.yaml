# @package _global_
# The paper's Table 2: the entropy index with LFMs and with raw landmarks. Then run `shigusa compare`.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      features: default,raw_landmarks
