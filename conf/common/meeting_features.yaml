_target_: shigusa.features.meeting.settings.MeetingFeatures
heads:
  _target_: shigusa.features.heads.settings.HeadTracking
  field_of_view_deg: ${default:}  # the camera's angle of view across the picture's shorter side
  smallest_face: ${default:}  # as a share of the picture's shorter side
  predictor: ${default:}  # a dlib 68-point predictor file
speech:
  _target_: shigusa.features.speech.settings.SpeechDetection
  attribution: ${default:}  # what tells speakers apart: auto, microphones or mouths
  threshold: ${default:}  # the voice probability at which speech starts
  min_pause_s: ${default:}  # a shorter pause is part of the turn
  min_turn_s: ${default:}  # a shorter turn is dropped
  padding_s: ${default:}  # how far each turn is lengthened at both ends
  overlap_margin_db: ${default:}  # how far above cross-talk a second speaker must be
