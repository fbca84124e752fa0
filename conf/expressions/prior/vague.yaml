# Means may lie far from the origin, and covariances have no prior expectation.
defaults: [paper, _self_]
beta: 0.05
extra_dof: 0.5
