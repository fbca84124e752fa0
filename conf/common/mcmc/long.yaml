defaults: [default, _self_]
warmup: 1000
thin: 4
