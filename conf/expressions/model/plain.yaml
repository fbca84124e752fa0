# An ordinary Gaussian mixture: a movement and its reverse are different clusters.
defaults: [shadow, _self_]
shadow: false
