# Most terms do little, so effects are drawn well towards zero unless the data insist.
defaults: [default, _self_]
effect_scale:
  _target_: numpyro.distributions.LogNormal
  loc: -2.0
  scale: 0.7
