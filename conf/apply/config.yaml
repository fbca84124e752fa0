defaults: [shigusa, _self_]

_target_: shigusa.experiments.expressions.apply.apply_expressions
face_id: ${default:}  # which face of an OpenFace file to read; null takes the one seen most
frame_rate: ${default:}  # time CSV rows by frame number at this rate; null takes each file's own times
report:
  _target_: shigusa.experiments.reports.expressions.ExpressionReport
  faces: ${default:}  # false leaves out every picture and outline of a recorded face
  exemplars: ${default:}  # typical moments shown for each cluster
  movies: ${default:}  # also write a grid movie of each cluster's typical moments
