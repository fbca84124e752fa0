# Not conjugate, so sampled by NUTS and vectorised sweeps: several times slower, and it mixes less well.
_target_: shigusa.models.mixture.priors.LkjHalfNormal
clusters: ${default:}
alpha: ${default:}
concentration: ${default:}  # of the LKJ prior; 1 is uniform over correlation matrices
scale_sd: ${default:}  # of the half-normal prior on each standard deviation
mean_sd: ${default:}  # of the normal prior on each mean
