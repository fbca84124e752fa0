defaults: [shigusa, following@features.following, _self_]

_target_: shigusa.experiments.landmarks.extract_landmarks
shard: ${default:}  # which part of the input this job takes, from 0
shards: ${default:}  # into how many parts the input is split
features:
  _target_: shigusa.features.expression.settings.ExpressionFeatures
  min_confidence: ${default:}  # rows of a landmark file below this are a lost face
  face_id: ${default:}  # which face of an OpenFace file; null takes the one seen most
  frame_rate: ${default:}  # time the rows of CSV files by frame number at this rate
