# A first look. Too short to publish.
defaults: [default, _self_]
chains: 2
warmup: 100
draws: 200
