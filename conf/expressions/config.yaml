defaults:
  - shigusa
  - features: default
  - model: shadow
  - prior: default
  - sampler: default
  - mcmc: default
  - _self_
  - experiment: null

_target_: shigusa.experiments.expressions.analyse.analyse_expressions
seed: ${default:}
replication:
  _target_: shigusa.inference.replication.settings.Replication
  resamples: ${default:}  # refits on people drawn with replacement
  null_draws: ${default:}  # structureless data sets that are refitted in the same way
  min_stability: ${default:}  # a movement that matches its refits less well is not reported
  windows: ${default:}  # the most that the checks use
  fit_windows: ${default:}  # the most that the sampler is given; all are labelled
report:
  _target_: shigusa.experiments.reports.expressions.ExpressionReport
  faces: ${default:}  # false leaves out every picture and outline of a recorded face
  exemplars: ${default:}  # typical moments shown for each cluster
  movies: ${default:}  # also write a grid movie of each cluster's typical moments
