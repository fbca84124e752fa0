# Keyframes on a face-shaped surface, in perspective.
_target_: shigusa.features.heads.settings.HeadTracking
field_of_view_deg: ${default:}  # the camera's angle of view across the picture's shorter side
smallest_face: ${default:}  # as a share of the picture's shorter side
predictor: ${default:}  # a dlib 68-point predictor file
