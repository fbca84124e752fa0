# Nothing that visits the windows in turn: for a GPU.
defaults: [default, _self_]
scans: 0
split_merge: false
prune: false
sign_axis: false
vectorised: 20
