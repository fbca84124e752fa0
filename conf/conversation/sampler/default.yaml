_target_: shigusa.inference.conversation.settings.Sampler
blocked: ${default:}  # draw whole paths by forward filtering and backward sampling
joint: ${default:}  # draw the regime together with one person's gaze
collapsed: ${default:}  # move the yaw means with the gaze summed out
sweeps: ${default:}  # sweeps per draw
