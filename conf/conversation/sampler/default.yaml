_target_: shigusa.inference.conversation.settings.Sampler
blocked: ${default:}  # draw whole paths by forward filtering and backward sampling
joint: ${default:}  # draw the regime together with one person's gaze; null does so with heads, past five minutes
sweeps: ${default:}  # sweeps per draw; null is 3 with heads and 1 without
seating: ${default:}  # try other seating orders in short chains of their own
