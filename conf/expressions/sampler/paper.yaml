# Algorithm 1 alone: one sweep a draw.
defaults: [default, _self_]
scans: 1
antithetic: false
prune: false
sign_flip: false
vectorised: 0
kmeans_start: false
