# Yaw means from the least, the mean and the greatest measured yaw (section 3.4). The paper gives no other prior.
defaults: [default, _self_]
yaw_layout: range
