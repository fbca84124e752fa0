_target_: shigusa.inference.conversation.settings.Sampler
blocked: ${default:}  # draw whole paths by forward filtering and backward sampling
sweeps: ${default:}  # sweeps per draw; null is 3 with heads and 1 without
seating: ${default:}  # try other seating orders in short chains of their own
