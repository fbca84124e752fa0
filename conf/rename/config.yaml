defaults: [shigusa, _self_]

_target_: shigusa.experiments.expressions.rename.rename_movements
