_target_: shigusa.inference.mixture.settings.Sampler
scans: ${default:}  # sweeps of Algorithm 1 in a step; null suits them to the prior and the number of windows
focused: ${default:}  # sweeps that leave out the very large clusters, between two whole ones
antithetic: ${default:}  # a sweep changes each label as often as it can
split_merge: ${default:}  # deals pairs of clusters out again; null does so from 1,500 windows up
prune: ${default:}  # from 1,500 windows up, warm-up tries leaving out each large cluster
sign_axis: ${default:}  # a Hamiltonian move on each cluster's signs; null makes it from 1,500 windows up
sign_flip: ${default:}
leapfrogs: ${default:}  # of the Hamiltonian move on round clusters; 0 leaves it out
vectorised: ${default:}  # vectorised sweeps in a step
kmeans_start: ${default:}  # start each chain from k-means, not from uniform labels
