# Not conjugate: heavy tails on the yaw means, for a table at which someone sits far from an even place.
defaults: [default, _self_]
yaw_mean_df: 4
