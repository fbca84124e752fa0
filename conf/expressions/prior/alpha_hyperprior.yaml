# The data choose alpha. The hyperprior's mean is the paper's value.
defaults: [paper, _self_]
alpha:
  _target_: numpyro.distributions.Gamma
  concentration: 2.0
  rate: 20.0
