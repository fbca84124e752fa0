# Regimes that last three times as long.
defaults: [default, _self_]
dwell_scale: 3
floor_weight: 10000
