_target_: shigusa.inference.settings.Mcmc
chains: ${default:}
warmup: ${default:}  # draws discarded from the start of each chain; null leaves it to the sampler
draws: ${default:}  # draws kept from each chain; null samples until the chains agree
thin: ${default:}  # steps of the kernel per draw
checkpoint_s: ${default:}  # seconds between checkpoints
