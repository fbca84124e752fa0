_target_: shigusa.inference.mixture.settings.Sampler
scans: ${default:}  # sweeps of Algorithm 1 in a step; null suits them to the prior and the number of windows
antithetic: ${default:}  # a sweep changes each label as often as it can
prune: ${default:}  # from 1,500 windows up, warm-up tries leaving out each large cluster
sign_flip: ${default:}
leapfrogs: ${default:}  # of the Hamiltonian move on round clusters; 0 leaves it out
vectorised: ${default:}  # vectorised sweeps in a step
kmeans_start: ${default:}  # start each chain from k-means, not from uniform labels
