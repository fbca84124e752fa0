# Nothing that visits the windows in turn: for a GPU.
defaults: [default, _self_]
scans: 0
prune: false
vectorised: 20
