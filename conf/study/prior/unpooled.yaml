# Each outcome's effect stands alone, much as in a classical mixed model.
defaults: [default, _self_]
effect:
  _target_: numpyro.distributions.Normal
effect_scale: 2.5
