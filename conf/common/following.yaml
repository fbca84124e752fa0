_target_: shigusa.features.video.settings.Following
face: ${default:}  # whom to follow, counted from the left from 1; null takes the person seen most
people: ${default:}  # how many people the video shows; null counts them
smallest_face: ${default:}  # as a share of the picture's shorter side
min_score: ${default:}  # detector score below which the face counts as hidden
drop_covered: ${default:}  # no landmarks while something hides part of the face
predictor: ${default:}  # a dlib 68-point predictor file
