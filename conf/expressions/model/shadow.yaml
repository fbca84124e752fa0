_target_: shigusa.models.mixture.model.Mixture
shadow: ${default:}  # whether x and -x are one movement; null is true for LFMs and false for raw landmarks
