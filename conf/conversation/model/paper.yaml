# Otsuka, Yamato and Murase: 30 steps a second, with speech and yaw drawn afresh in each.
defaults: [default, _self_]
step_s: 0.03333333333333333
directed_dyads: false
speech_memory: false
head_turns: false
