# Each number but `clusters` and `centre` may be a NumPyro distribution instead: see alpha_hyperprior.yaml.
_target_: shigusa.models.mixture.priors.NormalInverseWishart
clusters: ${default:}  # K, the most clusters in a stratum
alpha: ${default:}  # Dirichlet concentration of each cluster
centre: ${default:}  # prior mean of a cluster's mean, in every dimension
beta: ${default:}  # how many windows that is worth
extra_dof: ${default:}  # inverse-Wishart degrees of freedom beyond the dimension
psi: ${default:}  # inverse-Wishart scale, as a multiple of the scores' mean square
