# A plain Gibbs sampler: one step at a time, given its neighbours. It mixes far more slowly.
defaults: [default, _self_]
blocked: false
