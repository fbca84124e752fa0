defaults:
  - shigusa
  - features: default
  - model: default
  - prior: default
  - sampler: default
  - mcmc: default
  - _self_
  - experiment: null

_target_: shigusa.experiments.conversation.analyse.analyse_conversation
seed: ${default:}
report:
  _target_: shigusa.experiments.reports.conversation.ConversationReport
  video: ${default:}  # also write overlay.mp4, the meeting's video with gaze and regime drawn on it
