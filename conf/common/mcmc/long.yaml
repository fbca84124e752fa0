defaults: [default, _self_]
warmup: 500
draws: 4000
thin: 4
