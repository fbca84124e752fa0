defaults: [shigusa, _self_]

_target_: shigusa.experiments.expressions.apply.apply_expressions
face_id: ${default:}  # which face of an OpenFace file to read; null keeps the run's setting
frame_rate: ${default:}  # time CSV rows by frame number at this rate; null keeps the run's setting
seed: ${default:}  # for the intervals
