_target_: shigusa.models.conversation.priors.Prior
typical: ${default:}  # dwell times and choices: ami, clear, or a file that `shigusa adapt` wrote
floor_weight: ${default:}  # events that the prior is worth, for each parameter of the regime's chain
gaze_weight: ${default:}  # the same for gaze
speech_weight: ${default:}  # the same for speech
spread_scale: ${default:}  # multiplies how far a meeting's traits may lie from the typical meeting's
away_bias_limit: ${default:}  # how far a meeting may differ in the log of its pull away from people
away_bias_ceiling: ${default:}  # its upper end where the gaze is inferred
dwell_scale: ${default:}  # multiplies the typical duration of a regime
yaw_layout: ${default:}  # seating, range (the paper's), or auto: range for model=paper
yaw_gain: ${default:}  # share of the way to a target that the head turns
yaw_gain_sd: ${default:}  # how far a person's gain may lie from the meeting's
yaw_mean_sd_deg: ${default:}  # how far the mean yaw toward a person, or down, may lie from where it is expected
yaw_mean_df: ${default:}  # makes that distance Student-t; null for Gaussian
side_sd_deg: ${default:}  # the same for a look to one side
away_sd_deg: ${default:}  # the same for a place without a direction
place_sd_deg: ${default:}  # the same for a place with a direction
yaw_sd_deg: ${default:}  # spread of turns toward a person
yaw_weight: ${default:}  # events that the priors of that spread and of the head's tremor are worth
head_lag_s: ${default:}  # time constant of a turn
head_lag_sd: ${default:}  # uncertainty of the share of a turn that is left after one step
head_hold_s: ${default:}  # mean time between turns while the gaze stays
hold_weight: ${default:}  # events that this is worth
sites: {}  # a NumPyro distribution or a function for any site; see docs/conversation-model.md
