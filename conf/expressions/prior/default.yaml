# Round clusters. Each number but `clusters` and `centre` may be a NumPyro distribution instead.
_target_: shigusa.models.mixture.priors.OneVariance
clusters: ${default:}  # K; null lets replication choose it
alpha: ${default:}  # Dirichlet concentration of each cluster
centre: ${default:}  # prior mean of a cluster's mean, in every dimension
beta: ${default:}  # how many windows that is worth
spread: ${default:}  # a window's typical squared distance from its cluster's mean, as a share of its squared length
nu: ${default:}  # how many windows that is worth
