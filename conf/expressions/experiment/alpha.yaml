# @package _global_
# The paper's section 5.2: how the number of clusters depends on alpha. Then run `shigusa compare`.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      features: paper
      prior: paper
      prior.alpha: 0.01,0.1,1.0,10.0
