defaults: [shigusa, _self_]

_target_: shigusa.experiments.comparison.compare.compare_runs
