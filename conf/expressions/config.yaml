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
report:
  _target_: shigusa.experiments.reports.expressions.ExpressionReport
  faces: ${default:}  # false leaves out every picture and outline of a recorded face
  exemplars: ${default:}  # typical moments shown for each cluster
  movies: ${default:}  # also write a grid movie of each cluster's typical moments
