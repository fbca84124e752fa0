# Algorithm 1 alone: one sweep a draw.
defaults: [default, _self_]
scans: 1
focused: 0
antithetic: false
split_merge: false
prune: false
sign_axis: false
sign_flip: false
vectorised: 0
kmeans_start: false
