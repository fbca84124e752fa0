# The baseline of the paper's Table 2: cluster the face's shape instead of its movement.
defaults: [default, _self_]

representation: landmarks
variance: 0.95
max_components: 24
