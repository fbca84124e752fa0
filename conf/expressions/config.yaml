defaults:
  - shigusa
  - features: default
  - model: shadow
  - prior: paper
  - sampler: default
  - mcmc: default
  - _self_
  - experiment: null

_target_: shigusa.experiments.expressions.analyse.analyse_expressions
seed: ${default:}
