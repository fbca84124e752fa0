# Otsuka, Yamato and Murase: speech and yaw are drawn afresh in each step. The paper has 30 steps a second
# (step_s=0.0333), which takes six times as long and makes the model surer still of itself.
defaults: [default, _self_]
step_s: 0.2
directed_dyads: false
speech_memory: false
head_turns: false
