# Sparse Template Condensation (Otsuka, Yamato & Murase, sections 3.3 and 3.4).
_target_: shigusa.features.heads.settings.HeadTracking
tracker: paper
particles: ${default:}  # the size of the particle filter
seed: ${default:}  # of its random numbers
smallest_face: ${default:}  # as a share of the picture's shorter side
predictor: ${default:}  # a dlib 68-point predictor file
