# The groups are those of `conversation`.
defaults:
  - shigusa
  - features: default
  - model: default
  - prior: default
  - mcmc: quick
  - _self_

_target_: shigusa.experiments.adapt.adapt_prior
seed: ${default:}
