# Heads by Sparse Template Condensation (Otsuka, Yamato & Murase, sections 3.3 and 3.4).
defaults:
  - /meeting_features@_here_
  - _self_

heads:
  tracker: paper
  particles: ${default:}  # the size of the particle filter
  seed: ${default:}  # of its random numbers
